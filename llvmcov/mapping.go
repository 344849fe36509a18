package llvmcov

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path"
)

// The Version field of __llvm_covmap is one less than the format's name.
const (
	oldestMapping = 5 // "Version6", LLVM 13
	newestMapping = 6 // "Version7", LLVM 18
)

// maxTerms bounds the memory that one function's expressions may expand to.
const maxTerms = 1 << 25

// decodeNames reads __llvm_prf_names: a chunk for each translation unit.
func decodeNames(data []byte) (map[uint64]string, error) {
	names := map[uint64]string{}
	c := cursor{data: data}
	for c.skipZeros(); c.left() > 0; c.skipZeros() {
		for name := range bytes.SplitSeq(c.packed(), []byte{1}) {
			names[hash(name)] = string(name)
		}
	}
	return names, c.err
}

// decodeUnits reads __llvm_covmap: the file names of each translation unit,
// keyed by the hash with which functions refer to them.
func decodeUnits(data []byte) (map[uint64][]string, error) {
	units := map[uint64][]string{}
	for c := (cursor{data: data}); c.left() > 0; c.align8() {
		_, size, _, version := c.u32(), c.u32(), c.u32(), c.u32()
		if c.err == nil && (version < oldestMapping || version > newestMapping) {
			return nil, &VersionError{"coverage mapping", uint64(version) + 1, oldestMapping + 1, newestMapping + 1}
		}
		blob := c.bytes(uint64(size))
		if c.err != nil {
			return nil, c.err
		}
		files, err := decodeFileNames(blob)
		if err != nil {
			return nil, fmt.Errorf("file names: %w", err)
		}
		units[hash(blob)] = files
	}
	return units, nil
}

func decodeFileNames(blob []byte) ([]string, error) {
	head := cursor{data: blob}
	n := head.uleb()
	c := cursor{data: head.packed(), err: head.err}
	var files []string
	for ; n > 0 && c.err == nil; n-- {
		name := string(c.bytes(c.uleb()))
		if len(files) > 0 && !path.IsAbs(name) {
			name = path.Join(files[0], name) // the first name is the compilation directory
		}
		files = append(files, name)
	}
	return files, c.err
}

// mappedFunction is a record of __llvm_covfun, not yet joined to counters.
type mappedFunction struct {
	*Function
	key          profileKey
	usedCounters int
}

// isDummy reports a placeholder for a function that its unit did not use.
func (m mappedFunction) isDummy() bool {
	return m.key.structure == 0 && len(m.Regions) == 1 && len(m.Regions[0].Count) == 0
}

// decodeFunctions reads __llvm_covfun and keeps one record for each name.
func decodeFunctions(data []byte, names map[uint64]string, units map[uint64][]string) ([]mappedFunction, error) {
	var all []mappedFunction
	seen := map[uint64]int{}
	for c := (cursor{data: data}); c.left() > 0; c.align8() {
		nameRef, size, structure, unitRef := c.u64(), c.u32(), c.u64(), c.u64()
		body := c.bytes(uint64(size))
		if c.err != nil {
			return nil, c.err
		}
		earlier, repeated := seen[nameRef]
		name, named := names[nameRef]
		// Linkers that drop unused sections drop those functions' names too.
		if !named || repeated && !all[earlier].isDummy() {
			continue
		}
		files, ok := units[unitRef]
		if !ok {
			return nil, fmt.Errorf("function %q refers to a missing list of files", name)
		}
		m, err := decodeFunction(body, files)
		if err != nil {
			return nil, fmt.Errorf("function %q: %w", name, err)
		}
		m.Name, m.key = name, profileKey{nameRef, structure}
		m.Fingerprint ^= structure
		switch {
		case len(m.Regions) == 0:
		case !repeated:
			seen[nameRef] = len(all)
			all = append(all, m)
		case !m.isDummy():
			all[earlier] = m
		}
	}
	return all, nil
}

// functionDecoder reads one function: file ids, then expressions, then the
// regions of each file id.
type functionDecoder struct {
	cursor
	operands     [][2]uint64
	expanded     map[uint64]Count
	expanding    map[uint64]bool
	terms        int
	usedCounters int
}

func decodeFunction(data []byte, unitFiles []string) (mappedFunction, error) {
	d := functionDecoder{cursor: cursor{data: data}, expanded: map[uint64]Count{}, expanding: map[uint64]bool{}}
	f := &Function{Files: make([]string, d.count())}
	for i := range f.Files {
		if at := d.below(len(unitFiles), "file index"); d.err == nil {
			f.Files[i] = unitFiles[at]
		}
	}
	f.Fingerprint = hash(data[d.pos:])
	d.operands = make([][2]uint64, d.count())
	for i := range d.operands {
		d.operands[i] = [2]uint64{d.uleb(), d.uleb()}
	}
	for file := range f.Files {
		line := 0
		for n := d.count(); n > 0 && d.err == nil; n-- {
			d.region(f, file, &line)
		}
	}
	if d.err != nil {
		return mappedFunction{}, d.err
	}
	return mappedFunction{Function: f, usedCounters: d.usedCounters}, countExpansions(f)
}

func (d *functionDecoder) region(f *Function, file int, line *int) {
	const skipped, branch, decision, mcdcBranch = 0x10, 0x20, 0x28, 0x30
	r, b := Region{}, Branch{Kind: Condition}
	word := d.uleb()
	switch {
	case word&3 != 0 || word == 0:
		r.Count = d.counter(word)
	case word&7 == 4 && word>>3 < uint64(len(f.Files)):
		r.Kind, r.Expanded = Expansion, int(word>>3)
	case word == skipped:
		r.Kind = Skipped
	case word == branch || word == mcdcBranch:
		b.True = d.counter(d.uleb())
		b.False = d.counter(d.uleb())
		if word == mcdcBranch {
			b.Kind = MCDCBranch
			_, _, _ = d.uleb(), d.uleb(), d.uleb() // its place in the decision
		}
	case word == decision:
		_, _ = d.uleb(), d.uleb()
	default:
		d.fail(fmt.Errorf("unknown region kind %#x", word))
	}

	const limit, gapBit = math.MaxUint32 + 1, 1 << 31
	*line += d.below(limit, "line")
	column, lines, endColumn := d.below(limit, "column"), d.below(limit, "line"), d.below(limit, "column")
	if endColumn&gapBit != 0 {
		r.Kind, endColumn = Gap, endColumn&^gapBit
	}
	if column == 0 && endColumn == 0 { // whole lines
		column, endColumn = 1, math.MaxUint32
	}
	r.Span = Span{file, Position{*line, column}, Position{*line + lines, endColumn}}
	b.Span = r.Span
	switch word {
	case branch, mcdcBranch:
		f.Branches = append(f.Branches, b)
	case decision:
	default:
		f.Regions = append(f.Regions, r)
	}
}

// counter expands a counter reference. Its low two bits say zero, counter,
// subtraction or addition; an expression does not store its own operator.
func (d *functionDecoder) counter(ref uint64) Count {
	tag, index := ref&3, ref>>2
	if c, done := d.expanded[ref]; done || tag == 0 || d.err != nil {
		return c
	}
	var c Count
	switch {
	case tag == 1 && index < math.MaxInt32:
		c = Count{{int32(index), 1}}
		d.usedCounters = max(d.usedCounters, int(index)+1)
	case tag == 1 || index >= uint64(len(d.operands)):
		d.fail(fmt.Errorf("counter reference %#x is out of range", ref))
	case d.expanding[ref]:
		d.fail(errors.New("an expression refers to itself"))
	case d.terms > maxTerms || len(d.expanding) > 1<<20:
		d.fail(errors.New("expressions are too large"))
	default:
		d.expanding[ref] = true
		c = d.counter(d.operands[index][0]).plus(d.counter(d.operands[index][1]), 2*int32(tag)-5)
		delete(d.expanding, ref)
		d.terms += len(c)
	}
	d.expanded[ref] = c
	return c
}

// countExpansions checks that macro uses form a tree, and gives each the count
// of the first region that it expands to.
func countExpansions(f *Function) error {
	first, parent := make([]*Region, len(f.Files)), make([]*Region, len(f.Files))
	for i := range f.Regions {
		r := &f.Regions[i]
		if first[r.File] == nil {
			first[r.File] = r
		}
		if r.Kind == Expansion {
			if parent[r.Expanded] != nil {
				return errors.New("a macro use is expanded twice")
			}
			parent[r.Expanded] = r
		}
	}
	const maxDepth = 4096
	for _, use := range parent {
		depth := 0
		for up := use; up != nil; up = parent[up.File] {
			if depth++; depth > maxDepth {
				return fmt.Errorf("macros nest more than %d deep", maxDepth)
			}
		}
	}
	for _, use := range parent {
		inner := use
		for inner != nil && inner.Kind == Expansion {
			inner = first[inner.Expanded]
		}
		if inner != nil {
			use.Count = inner.Count
		}
	}
	return nil
}
