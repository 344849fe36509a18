package machine

import (
	"bytes"
	"encoding/binary"
	"path"
)

// SourceChecksums returns the MD5 sums that DWARF 5 line tables record for the
// source files, by cleaned path. debug/dwarf reads past them.
func (im *Image) SourceChecksums() map[string][16]byte {
	return readChecksums(im.section(".debug_line"), im.section(".debug_line_str"))
}

func readChecksums(tables, strs []byte) map[string][16]byte {
	sums := map[string][16]byte{}
	for len(tables) > 4 {
		size := uint64(binary.LittleEndian.Uint32(tables))
		if size > uint64(len(tables)-4) {
			break
		}
		h := lineHeader{data: tables[4 : 4+size], strs: strs}
		tables = tables[4+size:]
		const opcodeBase = 13 // the offset of that field, which counts the bytes that follow it
		if len(h.data) <= opcodeBase || binary.LittleEndian.Uint16(h.data) != 5 {
			continue
		}
		h.take(opcodeBase + uint64(h.data[opcodeBase]))
		dirs := h.entries()
		for _, file := range h.entries() {
			if file.sum == nil || file.dir >= uint64(len(dirs)) {
				continue
			}
			name := file.path
			for _, dir := range []string{dirs[file.dir].path, dirs[0].path} {
				if !path.IsAbs(name) {
					name = path.Join(dir, name)
				}
			}
			sums[path.Clean(name)] = [16]byte(file.sum)
		}
	}
	return sums
}

// lineHeader reads a line table's header. Once it fails, no data is left.
type lineHeader struct{ data, strs []byte }

type lineEntry struct {
	path string
	dir  uint64
	sum  []byte
}

func (h *lineHeader) take(n uint64) []byte {
	if n > uint64(len(h.data)) {
		h.data = nil
		return nil
	}
	taken := h.data[:n]
	h.data = h.data[n:]
	return taken
}

func (h *lineHeader) number() uint64 {
	v, n := binary.Uvarint(h.data)
	if n <= 0 {
		h.data = nil
		return 0
	}
	h.take(uint64(n))
	return v
}

// entries reads a list of directories or files, preceded by its format.
func (h *lineHeader) entries() []lineEntry {
	const (
		contentPath                                    = 1
		formString, formNumber, formSum, formStrOffset = 0x08, 0x0f, 0x1e, 0x1f
	)
	var format [][2]uint64
	for n := h.number(); n > 0 && len(h.data) > 0; n-- {
		format = append(format, [2]uint64{h.number(), h.number()})
	}
	var entries []lineEntry
	for n := h.number(); n > 0 && len(h.data) > 0 && len(format) > 0; n-- {
		var e lineEntry
		for _, field := range format {
			var text []byte
			switch field[1] {
			case formString:
				text, h.data, _ = bytes.Cut(h.data, []byte{0})
			case formStrOffset:
				if b := h.take(4); b != nil && int(binary.LittleEndian.Uint32(b)) < len(h.strs) {
					text, _, _ = bytes.Cut(h.strs[binary.LittleEndian.Uint32(b):], []byte{0})
				}
			case formNumber:
				e.dir = h.number()
			case formSum:
				e.sum = h.take(16)
			default:
				h.data = nil
				return nil
			}
			if field[0] == contentPath {
				e.path = string(text)
			}
		}
		entries = append(entries, e)
	}
	return entries
}
