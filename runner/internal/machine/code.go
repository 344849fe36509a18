package machine

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"golang.org/x/arch/x86/x86asm"
)

// Code is an index of how an image's machine code uses the coverage counters.
// Counters are numbered from the start of the image's counter section.
type Code struct {
	Functions []*Function // by address

	image                 *Image
	counterAddr, counters uint64
}

// Function is a function as it was emitted, with all that was inlined into it.
type Function struct {
	Start, End uint64
	Counters   []int // those it refers to, in order
	Stores     []Store
	Calls      []Transfer
	TailCalls  []Transfer
}

// Store is an instruction that writes to Count counters from Counter on.
type Store struct {
	PC             uint64
	Counter, Count int
	Atomic         bool
}

// Transfer is a call or a jump to another function.
type Transfer struct {
	PC     uint64 // the last byte of the instruction
	Target uint64 // 0 if it is only known at run time
	Name   string // of the target, also if that is imported
}

// Index disassembles the image, whose n counters start at an address.
func (im *Image) Index(counterAddr uint64, n int) *Code {
	c := &Code{image: im, counterAddr: counterAddr, counters: uint64(n)}
	for _, fde := range im.unwindTable() {
		c.Functions = append(c.Functions, c.scan(fde.Begin(), fde.End()))
	}
	return c
}

// At returns the function that holds pc, or nil.
func (c *Code) At(pc uint64) *Function {
	i := sort.Search(len(c.Functions), func(i int) bool { return c.Functions[i].End > pc })
	if i < len(c.Functions) && c.Functions[i].Start <= pc {
		return c.Functions[i]
	}
	return nil
}

// CallAt returns the call whose last byte is at pc.
func (f *Function) CallAt(pc uint64) (Transfer, bool) {
	i := sort.Search(len(f.Calls), func(i int) bool { return f.Calls[i].PC >= pc })
	if i < len(f.Calls) && f.Calls[i].PC == pc {
		return f.Calls[i], true
	}
	return Transfer{}, false
}

func locked(inst *x86asm.Inst) bool {
	return slices.ContainsFunc(inst.Prefix[:], func(p x86asm.Prefix) bool { return p&0xff == x86asm.PrefixLOCK })
}

// transfers reports an instruction after which the next one may not run.
func transfers(inst *x86asm.Inst) bool {
	_, jumps := inst.Args[0].(x86asm.Rel)
	return jumps || slices.Contains([]x86asm.Op{x86asm.JMP, x86asm.CALL, x86asm.RET, x86asm.UD2, x86asm.UD1}, inst.Op)
}

// rdseedLength returns the length of the rdseed that code starts with, or 0. The decoder does not know it.
func rdseedLength(code []byte) int {
	rest := bytes.TrimPrefix(code, []byte{0x66})
	if len(rest) > 0 && rest[0]&0xf0 == 0x40 {
		rest = rest[1:]
	}
	if len(rest) < 3 || rest[0] != 0x0f || rest[1] != 0xc7 || rest[2] < 0xf8 {
		return 0
	}
	return len(code) - len(rest) + 3
}

var endbr64 = []byte{0xf3, 0x0f, 0x1e, 0xfa}

// instructions yields each instruction from an address on, with the address of
// the next one. It stops at one that it cannot decode.
func (im *Image) instructions(start, end uint64) iter.Seq2[uint64, *x86asm.Inst] {
	return func(yield func(uint64, *x86asm.Inst) bool) {
		var inst x86asm.Inst
		var err error
		for code, pc := im.read(start, end-start), start; len(code) > 0; code = code[inst.Len:] {
			if bytes.HasPrefix(code, endbr64) {
				inst = x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}
			} else if n := rdseedLength(code); n > 0 {
				inst = x86asm.Inst{Op: x86asm.RDRAND, Len: n}
			} else if inst, err = x86asm.Decode(code, 64); err != nil || inst.Op == 0 {
				return
			}
			if pc += uint64(inst.Len); !yield(pc, &inst) {
				return
			}
		}
	}
}

func (c *Code) scan(start, end uint64) *Function {
	f := &Function{Start: start, End: end}
	var previous x86asm.Op
	for next, inst := range c.image.instructions(start, end) {
		for i, arg := range inst.Args {
			counter, direct, ok := c.counterIn(arg, next)
			if !ok {
				continue
			}
			width := 1
			if direct && i == 0 && inst.Op != x86asm.CMP {
				width = max(inst.MemBytes/8, 1)
				f.Stores = append(f.Stores, Store{next - uint64(inst.Len), counter, width, locked(inst)})
			}
			for k := range width {
				f.Counters = append(f.Counters, counter+k)
			}
		}
		rel, relative := inst.Args[0].(x86asm.Rel)
		switch to := next + uint64(rel); {
		case inst.Op == x86asm.CALL:
			f.Calls = append(f.Calls, c.transfer(inst, next))
		case relative && (to < start || to >= end), !relative && inst.Op == x86asm.JMP && c.leaves(inst, next, previous):
			f.TailCalls = append(f.TailCalls, c.transfer(inst, next))
		}
		previous = inst.Op
	}
	slices.Sort(f.Counters)
	f.Counters = slices.Compact(f.Counters)
	return f
}

// counterIn returns the counter whose address an operand holds, and whether the
// operand is that counter itself.
func (c *Code) counterIn(arg x86asm.Arg, next uint64) (counter int, direct, ok bool) {
	var addr uint64
	switch a := arg.(type) {
	case x86asm.Mem:
		addr, direct = uint64(int32(a.Disp)), a.Index == 0 && (a.Base == 0 || a.Base == x86asm.RIP)
		if a.Base == x86asm.RIP {
			addr += next
		}
	case x86asm.Imm:
		addr = uint64(a)
	default:
		return 0, false, false
	}
	offset := addr - c.counterAddr
	return int(offset / 8), direct, offset%8 == 0 && offset/8 < c.counters
}

// leaves tells an indirect tail call from the jump of a switch or computed goto.
func (c *Code) leaves(jump *x86asm.Inst, next uint64, previous x86asm.Op) bool {
	if m, ok := jump.Args[0].(x86asm.Mem); ok && m.Index != 0 || previous == x86asm.ADD {
		return false
	}
	rules := c.image.frameAt(next - 1)
	return rules != nil && rules.CFA.Reg == regSP && rules.CFA.Offset == 8
}

func (c *Code) transfer(inst *x86asm.Inst, next uint64) Transfer {
	t := Transfer{PC: next - 1, Name: c.importThrough(inst, next)}
	rel, ok := inst.Args[0].(x86asm.Rel)
	if !ok {
		return t
	}
	t.Target = next + uint64(rel)
	if t.Name = c.image.Name(t.Target); t.Name != "" {
		return t
	}
	const stubSize = 16
	for after, first := range c.image.instructions(t.Target, t.Target+stubSize) {
		if first.Op == x86asm.NOP {
			continue
		}
		if name := c.importThrough(first, after); name != "" && first.Op == x86asm.JMP {
			t.Target, t.Name = 0, name
		}
		break
	}
	return t
}

func (c *Code) importThrough(inst *x86asm.Inst, next uint64) string {
	if m, ok := inst.Args[0].(x86asm.Mem); ok && m.Base == x86asm.RIP {
		return c.image.Name(next + uint64(int32(m.Disp)))
	}
	return ""
}

// StraightLine returns the addresses of the instructions that run from pc up to
// and including the next jump or call.
func (c *Code) StraightLine(pc uint64) (line []uint64) {
	f := c.At(pc)
	if f == nil {
		return nil
	}
	const longest = 4096
	for next, inst := range c.image.instructions(pc, min(f.End, pc+longest)) {
		line = append(line, next-uint64(inst.Len))
		if transfers(inst) {
			break
		}
	}
	return line
}

// Pending returns the counters that the straight-line code from pc on writes.
// The compiler may have moved their increments past the instruction at pc.
func (c *Code) Pending(pc uint64) (pending []int) {
	line := c.StraightLine(pc)
	if len(line) == 0 {
		return nil
	}
	for _, s := range c.At(pc).Stores {
		for k := 0; k < s.Count && slices.Contains(line, s.PC); k++ {
			pending = append(pending, s.Counter+k)
		}
	}
	return pending
}
