package truth

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"branchflip/llvmcov"
)

// A Decoy is the wanted outcome of another question about the same target. The more
// decoys an answer flips beside its own question, the less it was aimed at that question.
type Decoy struct {
	Function *llvmcov.Function
	llvmcov.Outcome
}

// A Sample is a set of other questions. Only some of them are decoys, since
// a right answer may well have to flip the others.
type Sample struct {
	Size   int
	Decoys []Decoy
}

// Samples are those of a ground truth: the questions nearest in the source, and some from anywhere.
type Samples [2]Sample

// The samples.
const (
	Near = iota
	Anywhere
)

// maxSample bounds the size of a stored sample, and so the work that a ground truth can cause.
const maxSample = 4096

// keyOf stands for a function's name and fingerprint, which would make a ground truth several times as large.
func keyOf(f *llvmcov.Function) uint32 {
	return crc32.Update(uint32(f.Fingerprint), crc32.IEEETable, []byte(f.Name))
}

// Encode packs the samples, in a few bytes for each decoy. A sample is its size and its
// number of functions; a function is its key in four bytes, its number of decoys, and the steps
// from each decoy's number to the next. That number is twice the branch, plus 1 for true,
// as the program has it without its sources.
func (s Samples) Encode() (data []byte) {
	for _, sample := range s {
		outcomes := map[uint32][]int{}
		for _, d := range sample.Decoys {
			number := 2 * d.Branch
			if d.Value != d.Function.Reversed(d.Branch) {
				number++
			}
			key := keyOf(d.Function)
			outcomes[key] = append(outcomes[key], number)
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(sample.Size)), uint64(len(outcomes)))
		for _, key := range slices.Sorted(maps.Keys(outcomes)) {
			data = binary.AppendUvarint(binary.LittleEndian.AppendUint32(data, key), uint64(len(outcomes[key])))
			last := 0
			for _, number := range slices.Sorted(slices.Values(outcomes[key])) {
				data, last = binary.AppendUvarint(data, uint64(number-last)), number
			}
		}
	}
	return data
}

// packedDecoy is a decoy before its function has been found.
type packedDecoy struct {
	key            uint32
	sample, number int
}

var errDamagedDecoys = errors.New("its decoys are damaged: pass the ground_truth on unchanged, or make the questions again")

func unpack(data []byte) (sizes [2]int, decoys []packedDecoy, err error) {
	next := func(most int) int {
		value, n := binary.Uvarint(data)
		if n <= 0 || value > uint64(most) {
			err = errDamagedDecoys
			return 0
		}
		data = data[n:]
		return int(value)
	}
	for sample := range sizes {
		sizes[sample] = next(maxSample)
		room := sizes[sample]
		decoys = slices.Grow(decoys, room)
		for range next(room) {
			if len(data) < 4 {
				return sizes, nil, errDamagedDecoys
			}
			d := packedDecoy{key: binary.LittleEndian.Uint32(data), sample: sample}
			data = data[4:]
			for range next(room) {
				d.number += next(1 << 24)
				decoys, room = append(decoys, d), room-1
			}
		}
	}
	if len(data) > 0 {
		err = errDamagedDecoys
	}
	return sizes, decoys, err
}

// CheckDecoys returns the error that DecodeSamples has for any program.
func CheckDecoys(data []byte) error {
	_, _, err := unpack(data)
	return err
}

// DecodeSamples finds the decoys in a program. Those in functions that have changed since
// are left out of their samples, unless they are so many that the rest says nothing.
func DecodeSamples(data []byte, program *llvmcov.Program) (samples Samples, _ error) {
	sizes, packed, err := unpack(data)
	if err != nil {
		return samples, err
	}
	functions, missing := indexOf(program), 0
	for i, size := range sizes {
		samples[i] = Sample{size, make([]Decoy, 0, size)}
	}
	for _, d := range packed {
		sample := &samples[d.sample]
		if i, found := functions[d.key]; found && d.number/2 < len(program.Functions[i].Branches) {
			f, branch := program.Functions[i], d.number/2
			sample.Decoys = append(sample.Decoys, Decoy{f, llvmcov.Outcome{Branch: branch, Value: d.number%2 == 1 != f.Reversed(branch)}})
		} else {
			sample.Size, missing = sample.Size-1, missing+1
		}
	}
	if 2*missing > len(packed) {
		return samples, errors.New("it is from another build, in which most of its decoys were other code: " +
			"score it with the binary that it was made from, or make the questions again")
	}
	return samples, nil
}

var indexes sync.Map // of map[uint32]int, by weak.Pointer[llvmcov.Program]

// indexOf returns the places of a program's functions by their keys. It is made once, and ends with the program.
func indexOf(program *llvmcov.Program) map[uint32]int {
	handle := weak.Make(program)
	if index, known := indexes.Load(handle); known {
		return index.(map[uint32]int)
	}
	index := map[uint32]int{}
	for i, f := range program.Functions {
		index[keyOf(f)] = i
	}
	indexes.Store(handle, index)
	runtime.AddCleanup(program, func(handle weak.Pointer[llvmcov.Program]) { indexes.Delete(handle) }, handle)
	return index
}
