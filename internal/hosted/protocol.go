package hosted

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A host has three descriptors besides the standard ones, and numbers on them are little-endian.
//
//   - 3 is memory to be mapped: two banks, each with a 64-bit counter for every one in the map. Warm runs count in the
//     first bank and fresh runs in the second. They are cleared and read from outside, so they outlive any crash.
//   - 4 gives requests. The host exits at its end.
//   - 5 takes replies: one when the host is ready, and then one for each request.

// Request asks a host to run an input.
type Request struct {
	// Fresh asks for a run from state that no earlier input has touched. Its code must not count after it has ended.
	Fresh bool
	// Watched are the counters at which to note the stack.
	Watched []int
	Input   []byte
}

// Append encodes a request: three 32-bit numbers, which are Fresh and the lengths of
// Watched and Input; then Watched, in 32 bits each; then Input.
func (r Request) Append(to []byte) []byte {
	fresh := 0
	if r.Fresh {
		fresh = 1
	}
	for _, n := range append([]int{fresh, len(r.Watched), len(r.Input)}, r.Watched...) {
		to = binary.LittleEndian.AppendUint32(to, uint32(n))
	}
	return append(to, r.Input...)
}

// Reply says how a run went. The zero value is a run that returned.
type Reply struct {
	// Error is a failure of the host's, with the cure.
	Error string `json:"error"`
	// Exception is one that nothing caught, as the runtime prints it, and Stack is where it came from.
	Exception string  `json:"exception"`
	Stack     []Frame `json:"stack"`
	OOM       bool    `json:"oom"`
	// Hits has the first change of each watched counter.
	Hits []Hit `json:"hits"`
	// Random reports that the target drew random numbers, and Clock how often it read a clock.
	Random bool   `json:"random"`
	Clock  uint64 `json:"clock"`
	// Spent reports that the run left something behind that only a new process is rid of.
	Spent bool `json:"spent"`
}

// Hit is the stack at which a counter changed.
type Hit struct {
	Counter int     `json:"counter"`
	Stack   []Frame `json:"stack"`
}

// Frame is an active call. A stack has the innermost first.
type Frame struct {
	// Function is a name in the map, or the part of one before its parameters.
	Function string `json:"function"`
	Line     int    `json:"line"`
}

// ErrGarbled reports something other than a reply, such as what a target has written in its host's place.
var ErrGarbled = errors.New("the host's reply is garbled")

const longestReply = 256 << 20

// ReadReply decodes a length of 32 bits and as much JSON. The zero value needs none.
func ReadReply(from io.Reader) (reply Reply, err error) {
	var head [4]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return reply, err
	}
	size := int64(binary.LittleEndian.Uint32(head[:]))
	if size == 0 {
		return reply, nil
	} else if size > longestReply {
		return reply, ErrGarbled
	}
	data, err := io.ReadAll(io.LimitReader(from, size))
	if err != nil {
		return reply, err
	} else if int64(len(data)) < size {
		return reply, io.ErrUnexpectedEOF
	} else if err := json.Unmarshal(data, &reply); err != nil {
		return Reply{}, fmt.Errorf("%w: %w", ErrGarbled, err)
	}
	return reply, nil
}
