package llvmcov

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// ErrNoMapping reports an ELF file that was not built for coverage.
var ErrNoMapping = errors.New("no coverage mapping: build it with clang -fprofile-instr-generate -fcoverage-mapping")

// VersionError reports a format that this package does not know.
//
// Deprecated: a caller can only show this error, whose text names the cure.
type VersionError struct {
	Format                string
	Found, Oldest, Newest uint64
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s version %d is not supported (versions %d to %d are): build with clang 14 to 23",
		e.Format, e.Found, e.Oldest, e.Newest)
}

// counterCopy says that n counters belong with n others.
type counterCopy struct{ from, to, n int }

// slot is where a function's counters lie among the program's.
type slot struct{ first, n, module int }

// Open reads the mapping of an executable and of its instrumented libraries.
// If there are libraries, the executable need not have one.
func Open(paths ...string) (*Program, error) {
	p := &Program{byName: map[string][]*Function{}, slots: map[profileKey][]slot{}}
	var mapped []mappedFunction
	for i, path := range paths {
		functions, err := p.addFile(path)
		if optional := i == 0 && len(paths) > 1; err != nil && (!optional || !errors.Is(err, ErrNoMapping)) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		mapped = append(mapped, functions...)
	}
	p.join(mapped)
	return p, nil
}

func (p *Program) addFile(path string) ([]mappedFunction, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	s, err := readSections(file)
	if err != nil {
		return nil, err
	}
	return p.addModule(path, s)
}

// sections is what coverage needs from an ELF file.
type sections struct {
	names, covmap, covfun, data        []byte
	dataAddr, counterAddr, counterSize uint64
	rawVersion                         uint64 // 0 if the file is stripped
}

func readSections(r io.ReaderAt) (*sections, error) {
	magic := make([]byte, len(elf.ELFMAG))
	if _, err := r.ReadAt(magic, 0); err != nil || string(magic) != elf.ELFMAG {
		return nil, errors.New("not an ELF file: name the compiled program itself, not a script or a directory")
	}
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, damaged("ELF headers", err)
	}
	if f.Class != elf.ELFCLASS64 || f.Data != elf.ELFDATA2LSB || f.Type == elf.ET_REL {
		return nil, errors.New("only linked, 64-bit, little-endian ELF files are supported")
	}
	if f.Section("__llvm_covmap") == nil || f.Section("__llvm_covfun") == nil {
		return nil, ErrNoMapping
	}
	s := &sections{rawVersion: rawVersionOf(f)}
	for name, into := range map[string]*[]byte{
		"__llvm_prf_names": &s.names, "__llvm_covmap": &s.covmap, "__llvm_covfun": &s.covfun, "__llvm_prf_data": &s.data,
	} {
		section := f.Section(name)
		if section == nil {
			return nil, errors.New("the profile records were left out: build without -profile-correlate and -debug-info-correlate")
		}
		if *into, err = section.Data(); err != nil {
			return nil, damaged(name, err)
		}
	}
	s.dataAddr = f.Section("__llvm_prf_data").Addr
	if counters := f.Section("__llvm_prf_cnts"); counters != nil {
		s.counterAddr, s.counterSize = counters.Addr, counters.Size
	}
	return s, nil
}

func rawVersionOf(f *elf.File) uint64 {
	symbols, _ := f.Symbols() // a stripped file has none, and its version is inferred
	for _, sym := range symbols {
		if sym.Name != "__llvm_profile_raw_version" || int(sym.Section) >= len(f.Sections) {
			continue
		}
		section, word := f.Sections[sym.Section], make([]byte, 8)
		if section.ReaderAt == nil {
			continue
		}
		if _, err := section.ReadAt(word, int64(sym.Value-section.Addr)); err == nil {
			return binary.LittleEndian.Uint64(word)
		}
	}
	return 0
}

func damaged(part string, err error) error {
	if version := new(VersionError); errors.As(err, &version) {
		return err
	}
	return fmt.Errorf("truncated or damaged (%s: %w): copy or build it again", part, err)
}

func (p *Program) addModule(path string, s *sections) ([]mappedFunction, error) {
	units, err := decodeUnits(s.covmap)
	if err != nil {
		return nil, damaged("__llvm_covmap", err)
	}
	names, err := decodeNames(s.names)
	if err != nil {
		return nil, damaged("__llvm_prf_names", err)
	}
	functions, err := decodeFunctions(s.covfun, names, units)
	if err != nil {
		return nil, damaged("__llvm_covfun", err)
	}
	records, err := s.records()
	if err != nil {
		return nil, err
	}
	m := &Module{Path: path, CounterAddr: s.counterAddr, FirstCounter: p.NumCounters}
	for _, r := range records {
		// Weak definitions can leave several records for the same counters.
		if at := (slot{m.FirstCounter + r.first, r.n, len(p.Modules)}); !slices.Contains(p.slots[r.key], at) {
			p.slots[r.key] = append(p.slots[r.key], at)
		}
		m.NumCounters = max(m.NumCounters, r.first+r.n)
	}
	p.Modules = append(p.Modules, m)
	p.NumCounters += m.NumCounters
	return functions, nil
}

// records decodes __llvm_prf_data. The section names no version, so for a
// stripped file the layout is the one under which every record makes sense.
func (s *sections) records() ([]dataRecord, error) {
	versions := []uint64{8, 10, 11}
	if s.rawVersion != 0 {
		if err := checkRawVersion(s.rawVersion); err != nil {
			return nil, err
		}
		versions = []uint64{s.rawVersion & versionMask}
	}
	for _, version := range versions {
		if records, err := decodeRecords(s.data, version, s.counterAddr-s.dataAddr, s.counterSize/8); err == nil {
			return records, nil
		}
	}
	return nil, fmt.Errorf("__llvm_prf_data is damaged, or not of raw profile version %d to %d: build with clang 14 to 23",
		oldestRaw, newestRaw)
}

// join gives each function its counters, by llvm-cov's rules.
func (p *Program) join(mapped []mappedFunction) {
	emitted := map[uint64]bool{}
	for key, slots := range p.slots {
		emitted[key.name] = true
		for _, other := range slots[1:] {
			if other.n == slots[0].n {
				p.copies = append(p.copies, counterCopy{other.first, slots[0].first, other.n})
			}
		}
	}
	for _, m := range mapped {
		f, slots := m.Function, p.slots[m.key]
		if len(slots) == 0 && emitted[m.key.name] || len(slots) > 0 && m.usedCounters > slots[0].n {
			continue // the counters belong to another function of this name
		}
		if slices.ContainsFunc(p.byName[f.Name], func(g *Function) bool { return slices.Equal(f.Files, g.Files) }) {
			continue
		}
		if len(slots) > 0 {
			f.firstCounter, f.numCounters = slots[0].first, slots[0].n
			f.Merged = len(slots) > 1 && slots[1].module == slots[0].module
			if f.IsRust() {
				f.addArms()
			}
		}
		p.byName[f.Name] = append(p.byName[f.Name], f)
		p.Functions = append(p.Functions, f)
	}
}
