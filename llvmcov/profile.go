package llvmcov

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	rawMagic             = 0xff6c70726f667281
	oldestRaw, newestRaw = 8, 11 // LLVM 14 and 23

	versionMask    = 1<<32 - 1
	flagIRLevel    = 1 << 56
	flagCorrelated = 1 << 59
	flagSingleByte = 1 << 60

	maxCounters = 1 << 28
)

// profileKey joins a mapping to its counters.
type profileKey struct{ name, structure uint64 }

// dataRecord says where a function's counters lie in its module.
type dataRecord struct {
	key      profileKey
	first, n int
}

func checkRawVersion(word uint64) error {
	switch version := word & versionMask; {
	case version < oldestRaw || version > newestRaw:
		return &VersionError{"raw profile", version, oldestRaw, newestRaw}
	case word&flagSingleByte != 0:
		return errors.New("single-byte counters are not supported: build without -enable-single-byte-coverage")
	case word&(flagIRLevel|flagCorrelated) != 0:
		return errors.New("not a plain source-based profile: build with only -fprofile-instr-generate -fcoverage-mapping")
	}
	return nil
}

// recordLayout returns the size of a data record and the offset of its
// NumCounters field.
func recordLayout(version uint64) (size, numCounters int) {
	switch version {
	case 8:
		return 48, 40
	case 9, 10:
		return 64, 48
	default:
		return 72, 56
	}
}

// decodeRecords reads data records. Each points at its counters relative to
// its own address; delta is the distance from the records to the counters.
func decodeRecords(data []byte, version, delta, counters uint64) ([]dataRecord, error) {
	size, numCounters := recordLayout(version)
	if len(data)%size != 0 {
		return nil, errTruncated
	}
	le := binary.LittleEndian
	records := make([]dataRecord, 0, len(data)/size)
	for at := 0; at < len(data); at += size {
		r := data[at:]
		offset, n := le.Uint64(r[16:])-delta+uint64(at), uint64(le.Uint32(r[numCounters:]))
		if offset%8 != 0 || n == 0 || offset/8+n > min(counters, maxCounters) {
			return nil, fmt.Errorf("record %d points outside the counters", at/size)
		}
		records = append(records, dataRecord{profileKey{le.Uint64(r), le.Uint64(r[8:])}, int(offset / 8), int(n)})
	}
	return records, nil
}

// AddProfile adds the counts in the contents of a .profraw file to all, which
// has NumCounters elements. The file may hold several profiles in a row. On
// error, all is left as it was.
func (p *Program) AddProfile(all []uint64, profraw []byte) error {
	if len(profraw) == 0 {
		return errors.New("the profile is empty: the program crashed or was killed before it wrote its counters")
	}
	sum, matched := make([]uint64, p.NumCounters), false
	c := cursor{data: profraw}
	for ; c.left() > 0; c.skipZeros() {
		records, counters, err := readProfile(&c)
		if err != nil {
			return err
		}
		for _, r := range records {
			if slots := p.slots[r.key]; len(slots) > 0 && slots[0].n == r.n {
				matched = true
				for i := range r.n {
					sum[slots[0].first+i] += binary.LittleEndian.Uint64(counters[8*(r.first+i):])
				}
			}
		}
	}
	if !matched {
		return errors.New("the profile has no function in common with the program: it comes from another build")
	}
	for i, n := range sum {
		all[i] += n
	}
	return nil
}

func readProfile(c *cursor) (records []dataRecord, counters []byte, err error) {
	if c.u64() != rawMagic && c.err == nil {
		return nil, nil, errors.New("not a 64-bit raw profile: pass the .profraw file that the program wrote, not a merged .profdata")
	}
	word := c.u64()
	if err := checkRawVersion(word); err != nil && c.err == nil {
		return nil, nil, err
	}
	version := word & versionMask
	since := func(first uint64) uint64 {
		if version < first {
			return 0
		}
		return c.u64()
	}
	binaryIDs, numData, padBefore, numCounters, padAfter := c.u64(), c.u64(), c.u64(), c.u64(), c.u64()
	bitmap, padBitmap := since(9), since(9)
	numUniform, padUniform, _ := since(11), since(11), since(11)
	names, delta, _, _ := c.u64(), c.u64(), since(9), c.u64()
	numVTables, vtableNames, _ := since(10), since(10), c.u64()

	size, _ := recordLayout(version)
	c.bytes(binaryIDs)
	data := c.array(numData, uint64(size))
	c.bytes(padBefore)
	counters = c.array(numCounters, 8)
	for _, n := range []uint64{padAfter, bitmap, padBitmap} {
		c.bytes(n)
	}
	c.array(numUniform, 8)
	c.bytes(padUniform)
	c.bytes(names)
	c.align8()
	c.array(numVTables, 24)
	c.bytes(vtableNames)
	c.align8()
	if err = c.err; err == nil {
		records, err = decodeRecords(data, version, delta, numCounters)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("truncated or damaged profile (%w): run the program again", err)
	}
	return records, counters, nil
}
