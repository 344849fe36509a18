package builtin

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"branchflip/internal/ctext"
)

// A checksum is a CRC-32 of the seed's bytes from lo up to hi, which it follows.
type checksum struct {
	lo, hi int
	order  binary.ByteOrder
}

const (
	// checkedBytes bounds the search for checksums, which tries every range.
	checkedBytes = 2 << 10
	// shortestChecked keeps out what matches by nature, such as the CRC of four bytes of 0xff.
	shortestChecked = 5
)

// findChecksums returns a seed's checksums, an inner one before one that covers it.
func findChecksums(seed []byte) (sums []checksum) {
	seed = seed[:min(len(seed), checkedBytes)]
	for lo := range seed {
		crc := ^uint32(0)
		for hi := lo + 1; hi+4 <= len(seed); hi++ {
			crc = crc32.IEEETable[byte(crc)^seed[hi-1]] ^ crc>>8
			if hi-lo < shortestChecked && !isFourCC(seed[lo:hi]) {
				continue
			}
			if ^crc == binary.BigEndian.Uint32(seed[hi:]) {
				sums = append(sums, checksum{lo, hi, binary.BigEndian})
			} else if ^crc == binary.LittleEndian.Uint32(seed[hi:]) {
				sums = append(sums, checksum{lo, hi, binary.LittleEndian})
			}
		}
	}
	slices.SortStableFunc(sums, func(a, b checksum) int { return a.hi - b.hi })
	return sums
}

// mend corrects the checksums in an edited seed, unless its bytes have moved or a checksum itself was the edit.
func mend(input, seed []byte, sums []checksum) []byte {
	for _, s := range sums {
		if len(input) == len(seed) && bytes.Equal(input[s.hi:s.hi+4], seed[s.hi:s.hi+4]) {
			s.order.PutUint32(input[s.hi:], crc32.ChecksumIEEE(input[s.lo:s.hi]))
		}
	}
	return input
}

// isFourCC reports a four-character code, which names a chunk in formats such as PNG, RIFF and MP4.
func isFourCC(code []byte) bool {
	return len(code) == 4 && code[0] < 0x80 && isLetter(code[0]) &&
		!slices.ContainsFunc(code, func(c byte) bool { return c >= 0x80 || !isLetter(c) && !ctext.IsDigit(c) && c != ' ' })
}

func findFourCCs(seed []byte) (offsets []int) {
	for at := range min(len(seed), checkedBytes) - 3 {
		if isFourCC(seed[at : at+4]) {
			offsets = append(offsets, at)
		}
	}
	return offsets
}
