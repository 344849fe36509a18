package llvmcov

import (
	"bytes"
	"compress/zlib"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// maxInflated bounds one compressed list of names.
const maxInflated = 1 << 30

var errTruncated = errors.New("data ends too early")

// cursor reads little-endian data. After a failure it yields zeros and keeps
// the first error, so that callers check once per record.
type cursor struct {
	data []byte
	pos  int
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = fmt.Errorf("at byte %d: %w", c.pos, err)
	}
}

func (c *cursor) left() int {
	if c.err != nil {
		return 0
	}
	return len(c.data) - c.pos
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(c.left()) {
		c.fail(errTruncated)
		return nil
	}
	c.pos += int(n)
	return c.data[c.pos-int(n) : c.pos]
}

// array returns n elements of a size, both of which the file may have made up.
func (c *cursor) array(n, size uint64) []byte {
	if n > math.MaxInt64/size {
		c.fail(errTruncated)
		return nil
	}
	return c.bytes(n * size)
}

func (c *cursor) u32() uint32 {
	if b := c.bytes(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (c *cursor) u64() uint64 {
	if b := c.bytes(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (c *cursor) uleb() uint64 {
	v, n := binary.Uvarint(c.data[c.pos : c.pos+c.left()])
	if n <= 0 {
		c.fail(errTruncated)
		return 0
	}
	c.pos += n
	return v
}

// below reads a number that must be less than limit.
func (c *cursor) below(limit int, what string) int {
	v := c.uleb()
	if c.err == nil && v >= uint64(limit) {
		c.fail(fmt.Errorf("%s %d is out of range", what, v))
		return 0
	}
	return int(v)
}

// count reads the length of a list whose items take a byte or more.
func (c *cursor) count() int { return c.below(c.left()+1, "list length") }

func (c *cursor) align8() { c.pos = min((c.pos+7)&^7, len(c.data)) }

func (c *cursor) skipZeros() {
	for c.left() > 0 && c.data[c.pos] == 0 {
		c.pos++
	}
}

// packed reads a plain length, a compressed length and the payload.
func (c *cursor) packed() []byte {
	plain, compressed := uint64(c.below(maxInflated, "uncompressed size")), c.uleb()
	if compressed == 0 {
		return c.bytes(plain)
	}
	z, err := zlib.NewReader(bytes.NewReader(c.bytes(compressed)))
	if err != nil {
		c.fail(err)
		return nil
	}
	out, err := io.ReadAll(io.LimitReader(z, int64(plain)))
	if err != nil || uint64(len(out)) != plain {
		c.fail(errors.New("damaged compressed data"))
		return nil
	}
	return out
}

// hash is how LLVM refers to a name or a list of file names.
func hash(data []byte) uint64 {
	sum := md5.Sum(data)
	return binary.LittleEndian.Uint64(sum[:])
}
