package machine

import (
	"debug/dwarf"
	"slices"
	"sort"
	"sync"
)

// Frame is a source-level function and a position in it. Positions follow #line
// directives, and a line of 0 means that the compiler merged several.
type Frame struct {
	Name, Linkage string // either may be empty
	File          string
	Line, Column  int
}

type debugInfo struct {
	data  *dwarf.Data
	units []*unit
}

// unit is a compilation unit, decoded when an address in it is first asked for.
type unit struct {
	entry  *dwarf.Entry
	ranges [][2]uint64

	once   sync.Once
	rows   []row
	scopes []*scope
}

type row struct {
	start, end   uint64
	file         *dwarf.LineFile
	line, column int32
}

// scope is a function's code, or a call that was inlined into it.
type scope struct {
	ranges  [][2]uint64
	entry   dwarf.Offset
	call    Frame // the position in the enclosing scope
	inlined []*scope
}

func covers(ranges [][2]uint64, pc uint64) bool {
	return slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] != 0 && r[0] <= pc && pc < r[1] })
}

func (im *Image) readDebugInfo() *debugInfo {
	data, err := im.file.DWARF()
	if err != nil {
		return &debugInfo{}
	}
	info := &debugInfo{data: data}
	for r := data.Reader(); ; r.SkipChildren() {
		entry, err := r.Next()
		if entry == nil || err != nil {
			return info
		}
		ranges, _ := data.Ranges(entry)
		info.units = append(info.units, &unit{entry: entry, ranges: ranges})
	}
}

// rowAt returns the row of the line table that covers pc, with its unit, or nil.
func (im *Image) rowAt(pc uint64) (*unit, *row) {
	info := im.debugInfo()
	at := slices.IndexFunc(info.units, func(u *unit) bool { return covers(u.ranges, pc) })
	if at < 0 {
		return nil, nil
	}
	u := info.units[at]
	u.once.Do(func() { u.decode(info.data) })
	i := sort.Search(len(u.rows), func(i int) bool { return u.rows[i].end > pc })
	if i == len(u.rows) || u.rows[i].start > pc || u.rows[i].file == nil {
		return nil, nil
	}
	return u, &u.rows[i]
}

// Frames returns the source functions that are active at pc, innermost first,
// or nil if the debug information does not say.
func (im *Image) Frames(pc uint64) []Frame {
	info := im.debugInfo()
	u, r := im.rowAt(pc)
	if r == nil {
		return nil
	}
	var frames []Frame
	for scopes := u.scopes; ; {
		i := slices.IndexFunc(scopes, func(s *scope) bool { return covers(s.ranges, pc) })
		if i < 0 {
			break
		}
		s := scopes[i]
		if n := len(frames); n > 0 {
			frames[n-1].File, frames[n-1].Line, frames[n-1].Column = s.call.File, s.call.Line, s.call.Column
		}
		frames, scopes = append(frames, info.named(s.entry)), s.inlined
	}
	if len(frames) == 0 {
		// With line tables only, clang describes no function that has nothing inlined into it.
		if u.entry.Val(dwarf.AttrDwoName) != nil || u.entry.Val(attrGNUDwoName) != nil {
			return nil
		}
		frames = []Frame{{}}
	}
	if frames[0].Linkage == "" {
		frames[0].Linkage = im.Name(im.FunctionStart(pc))
	}
	slices.Reverse(frames)
	frames[0].File, frames[0].Line, frames[0].Column = r.file.Name, int(r.line), int(r.column)
	return frames
}

const attrGNUDwoName dwarf.Attr = 0x2130

// named follows an entry to the declaration that carries its names.
func (info *debugInfo) named(offset dwarf.Offset) (f Frame) {
	r := info.data.Reader()
	for range 8 {
		r.Seek(offset)
		entry, err := r.Next()
		if entry == nil || err != nil {
			break
		}
		if name, ok := entry.Val(dwarf.AttrLinkageName).(string); ok {
			f.Linkage = name
		}
		var ok bool
		if f.Name, ok = entry.Val(dwarf.AttrName).(string); ok {
			break
		}
		if offset, ok = entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); !ok {
			if offset, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
	}
	return f
}

func (u *unit) decode(data *dwarf.Data) {
	lines, err := data.LineReader(u.entry)
	if lines == nil || err != nil {
		return
	}
	previous, discarded := dwarf.LineEntry{EndSequence: true}, false
	for e := (dwarf.LineEntry{}); lines.Next(&e) == nil; previous = e {
		if previous.EndSequence {
			discarded = e.Address == 0 // the linker dropped this code
		} else if e.Address > previous.Address && !discarded {
			u.rows = append(u.rows, row{previous.Address, e.Address, previous.File, int32(previous.Line), int32(previous.Column)})
		}
	}
	sort.Slice(u.rows, func(i, j int) bool { return u.rows[i].start < u.rows[j].start })

	r := data.Reader()
	r.Seek(u.entry.Offset)
	if entry, err := r.Next(); err == nil && entry != nil && entry.Children {
		u.readScopes(data, r, lines.Files(), &u.scopes)
	}
}

// readScopes reads the children of the reader's last entry.
func (u *unit) readScopes(data *dwarf.Data, r *dwarf.Reader, files []*dwarf.LineFile, into *[]*scope) {
	for {
		entry, err := r.Next()
		if entry == nil || err != nil || entry.Tag == 0 {
			return
		}
		below := into
		if entry.Tag == dwarf.TagSubprogram || entry.Tag == dwarf.TagInlinedSubroutine {
			if ranges, _ := data.Ranges(entry); len(ranges) > 0 {
				s := &scope{ranges: ranges, entry: entry.Offset, call: callSite(entry, files)}
				if entry.Tag == dwarf.TagSubprogram {
					u.scopes = append(u.scopes, s)
				} else {
					*into = append(*into, s)
				}
				below = &s.inlined
			}
		}
		if entry.Children {
			u.readScopes(data, r, files, below)
		}
	}
}

func callSite(entry *dwarf.Entry, files []*dwarf.LineFile) Frame {
	line, _ := entry.Val(dwarf.AttrCallLine).(int64)
	column, _ := entry.Val(dwarf.AttrCallColumn).(int64)
	call := Frame{Line: int(line), Column: int(column)}
	if i, ok := entry.Val(dwarf.AttrCallFile).(int64); ok && uint64(i) < uint64(len(files)) && files[i] != nil {
		call.File = files[i].Name
	}
	return call
}
