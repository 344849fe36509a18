// Package machine answers questions about the x86-64 code in an ELF file: where
// its functions lie, which counters they touch, which source an address comes
// from and how to find a frame's caller. All addresses are link-time addresses.
package machine

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// Image is an open ELF file. It is safe for concurrent use, and decodes each
// kind of information on first use.
type Image struct {
	Path  string
	Entry uint64

	file    *elf.File
	symbols map[string]uint64
	names   map[uint64]string
	imports map[string]bool

	unwindTable func() frame.FrameDescriptionEntries
	debugInfo   func() *debugInfo
	hazards     func() []Hazard
	searches    sync.Map // the results of find
}

// Open opens an executable or a shared library.
func Open(path string) (*Image, error) {
	f, err := elf.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if f.Machine != elf.EM_X86_64 {
		_ = f.Close()
		return nil, fmt.Errorf("%s: built for %v, but only x86-64 programs can be run", path, f.Machine)
	}
	im := &Image{Path: path, Entry: f.Entry, file: f,
		symbols: map[string]uint64{}, names: map[uint64]string{}, imports: map[string]bool{}}
	dynamic, _ := f.DynamicSymbols() // either table may be absent
	static, _ := f.Symbols()
	for _, s := range append(dynamic, static...) {
		if s.Section == elf.SHN_UNDEF {
			im.imports[s.Name] = true
		} else if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			im.symbols[s.Name], im.names[s.Value] = s.Value, s.Name
		}
	}
	im.nameImportSlots(dynamic)
	im.unwindTable = sync.OnceValue(im.readUnwindTable)
	im.debugInfo = sync.OnceValue(im.readDebugInfo)
	im.hazards = sync.OnceValue(im.findHazards)
	return im, nil
}

// nameImportSlots names the words through which imported functions are called.
func (im *Image) nameImportSlots(dynamic []elf.Symbol) {
	const relaSize = 24
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		for data := im.section(name); len(data) >= relaSize; data = data[relaSize:] {
			if sym := int(elf.R_SYM64(binary.LittleEndian.Uint64(data[8:]))); sym > 0 && sym <= len(dynamic) {
				im.names[binary.LittleEndian.Uint64(data)] = dynamic[sym-1].Name
			}
		}
	}
}

// Close releases the file.
func (im *Image) Close() error { return im.file.Close() }

func (im *Image) section(name string) []byte {
	s := im.file.Section(name)
	if s == nil {
		return nil
	}
	data, _ := s.Data() // unreadable counts as absent
	return data
}

func (im *Image) codeSections() []*elf.Section {
	return slices.DeleteFunc(slices.Clone(im.file.Sections), func(s *elf.Section) bool { return s.Flags&elf.SHF_EXECINSTR == 0 })
}

// Symbol returns the address of a function that the file defines, or 0.
func (im *Image) Symbol(name string) uint64 { return im.symbols[name] }

// Name returns the symbol at an address, or "".
func (im *Image) Name(addr uint64) string { return im.names[addr] }

// Imports reports whether the file takes a symbol from a shared library.
func (im *Image) Imports(name string) bool { return im.imports[name] }

// Stripped reports that the file has no symbol table.
func (im *Image) Stripped() bool { return im.file.Section(".symtab") == nil }

// Interpreted reports that a dynamic loader starts the file.
func (im *Image) Interpreted() bool { return im.file.Section(".interp") != nil }

// HasText reports whether the file's constants include a string.
func (im *Image) HasText(s string) bool { return len(im.find(".rodata", s)) > 0 }

// FindCode returns the addresses at which a byte sequence occurs in the code.
func (im *Image) FindCode(pattern []byte) []uint64 { return im.find(".text", string(pattern)) }

func (im *Image) find(section, pattern string) []uint64 {
	key := [2]string{section, pattern}
	if known, ok := im.searches.Load(key); ok {
		return known.([]uint64)
	}
	var found []uint64
	data := im.section(section)
	for at := 0; ; at++ {
		next := bytes.Index(data[at:], []byte(pattern))
		if next < 0 {
			break
		}
		at += next
		found = append(found, im.file.Section(section).Addr+uint64(at))
	}
	im.searches.Store(key, found)
	return found
}

// Extent returns the page-aligned start and the end of the loaded file.
func (im *Image) Extent() (lo, hi uint64) {
	lo = ^uint64(0)
	for _, p := range im.file.Progs {
		if p.Type == elf.PT_LOAD {
			lo, hi = min(lo, p.Vaddr&^0xfff), max(hi, p.Vaddr+p.Memsz)
		}
	}
	return lo, hi
}

// read returns up to n bytes of the file as loaded at an address.
func (im *Image) read(addr, n uint64) []byte {
	for _, p := range im.file.Progs {
		if offset := addr - p.Vaddr; p.Type == elf.PT_LOAD && offset < p.Filesz {
			data := make([]byte, min(n, p.Filesz-offset, 1<<28))
			got, _ := p.ReadAt(data, int64(offset))
			return data[:got]
		}
	}
	return nil
}
