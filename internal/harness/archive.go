package harness

import (
	"bytes"
	"encoding/binary"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var plainSymbol = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// archivedSymbols returns what the static libraries in some directories define.
func archivedSymbols(dirs ...string) (symbols []string) {
	for _, dir := range dirs {
		_ = eachFile(dir, func(name string) error { // what cannot be read cannot be linked
			if filepath.Ext(name) == ".a" {
				data, _ := contentOf(dir, name)
				symbols = append(symbols, archiveIndex(data)...)
			}
			return nil
		})
	}
	slices.Sort(symbols)
	return slices.DeleteFunc(slices.Compact(symbols), func(s string) bool {
		return s == "main" || strings.HasPrefix(s, "LLVMFuzzer") || strings.HasPrefix(s, "__")
	})
}

// archiveIndex reads the first member of an archive, which is named "/": a count, as many offsets, and the names.
func archiveIndex(data []byte) (symbols []string) {
	const magic, header, sizeAt = 8, 60, 48
	if len(data) < magic+header+4 || !bytes.HasPrefix(data, []byte("!<")) || !bytes.HasPrefix(data[magic:], []byte("/ ")) {
		return nil
	}
	size, _ := strconv.Atoi(string(bytes.TrimSpace(data[magic+sizeAt:][:10])))
	index := data[magic+header:]
	names := 4 + 4*int(binary.BigEndian.Uint32(index))
	if size < names || size > len(index) {
		return nil
	}
	for name := range bytes.SplitSeq(index[names:size], []byte{0}) {
		if plainSymbol.Match(name) {
			symbols = append(symbols, string(name))
		}
	}
	return symbols
}
