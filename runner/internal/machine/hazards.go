package machine

import (
	"slices"
	"sort"

	"golang.org/x/arch/x86/x86asm"
)

// HazardKind says what an instruction does without calling any library.
type HazardKind int

// The kinds of Hazard.
const (
	SwitchesStack HazardKind = iota + 1 // as __builtin_longjmp and fiber libraries do
	DrawsRandom                         // rdrand and rdseed
	ReadsCycles                         // rdtsc and rdtscp
)

// Hazard is an instruction whose effect the counters do not show.
type Hazard struct {
	PC   uint64
	Kind HazardKind
}

// Hazards returns those in the file's code, by address.
func (im *Image) Hazards() []Hazard { return im.hazards() }

// findHazards disassembles only the functions whose bytes could hold one, which are few.
func (im *Image) findHazards() (found []Hazard) {
	r := &routine{image: im}
	for _, section := range im.codeSections() {
		code, done := im.read(section.Addr, section.Size), uint64(0)
		for at := 0; at+2 < len(code); at++ {
			pc := section.Addr + uint64(at)
			if !opensHazard[code[at]] || !mayBeHazard(code[at], code[at+1], code[at+2]) || pc < done {
				continue
			}
			r.decode(pc, section.Addr, section.Addr+section.Size)
			for i := range r.code {
				if kind := r.hazard(i); kind != 0 {
					found = append(found, Hazard{r.code[i].pc, kind})
				}
			}
			done = r.end
		}
	}
	return found
}

var opensHazard = [256]bool{0x0f: true, 0x48: true, 0x49: true, 0x4a: true, 0x4b: true, 0x4c: true}

// mayBeHazard looks at the first bytes of an instruction: a prefix or escape, the opcode and its operands.
func mayBeHazard(first, opcode, operands byte) bool {
	const rsp, rbp, direct = 4, 5, 3
	mode, reg, rm := operands>>6, operands>>3&7, operands&7
	if first == 0x0f {
		return opcode == 0x31 || opcode == 0x01 && operands == 0xf9 || opcode == 0xc7 && operands >= 0xf0
	}
	toReg, toRM := first&4 == 0 && reg == rsp, first&1 == 0 && mode == direct && rm == rsp
	switch opcode {
	case 0x8b: // mov
		return toReg
	case 0x89: // mov, the other way round; every epilogue has mov rsp, rbp
		return toRM && (first != 0x48 || reg != rbp)
	case 0x8d: // lea; likewise lea rsp, [rbp-n]
		return toReg && (first != 0x48 || rm != rbp || mode == 0)
	case 0x87: // xchg
		return toReg || toRM
	}
	return opcode == 0x94 && first == 0x48 // xchg rax, rsp
}

// routine is a function, or a stretch of hand-written code that has no unwind table.
type routine struct {
	image     *Image
	end       uint64
	described bool // it has an unwind table
	code      []instruction
}

type instruction struct {
	x86asm.Inst
	pc uint64
}

// decode makes r the routine around pc, in a section that runs from start to end.
func (r *routine) decode(pc, start, end uint64) {
	r.end, r.described, r.code = end, false, r.code[:0]
	table := r.image.unwindTable()
	after := sort.Search(len(table), func(i int) bool { return table[i].Begin() > pc })
	if after < len(table) {
		r.end = min(end, table[after].Begin())
	}
	if after > 0 && table[after-1].Cover(pc) {
		start, r.end, r.described = table[after-1].Begin(), table[after-1].End(), true
	} else if after > 0 {
		start = max(start, table[after-1].End())
	}
	for next, inst := range r.image.instructions(start, r.end) {
		r.code = append(r.code, instruction{*inst, next - uint64(inst.Len)})
	}
}

func (r *routine) hazard(i int) HazardKind {
	switch op := r.code[i].Op; {
	case r.switchesStack(i):
		return SwitchesStack
	case !r.described: // it may be a table of constants, which a breakpoint would change
	case op == x86asm.RDRAND:
		return DrawsRandom
	case op == x86asm.RDTSC, op == x86asm.RDTSCP:
		return ReadsCycles
	}
	return 0
}

// switchesStack tells a move to another stack from the return to an earlier stack
// pointer of the same call, which follows a variable-length array or a realignment.
func (r *routine) switchesStack(i int) bool {
	inst := r.code[i]
	to, source := inst.Args[0], inst.Args[1]
	if inst.Op == x86asm.XCHG && source == x86asm.RSP {
		to, source = source, to
	}
	m, _ := source.(x86asm.Mem)
	switch {
	case to != x86asm.RSP || inst.Op != x86asm.MOV && inst.Op != x86asm.LEA && inst.Op != x86asm.XCHG:
		return false
	case source == x86asm.RBP, inst.Op == x86asm.LEA && m.Base == x86asm.RBP:
		return false
	case !r.described:
		return r.isForeign(i, source) && r.leavesAfter(i)
	}
	// Compiled code that has a frame pointer always goes back through that.
	return r.isForeign(i, source) || r.unwindsByFramePointer(i) && r.leavesAfter(i)
}

func (r *routine) unwindsByFramePointer(i int) bool {
	rules := r.image.frameAt(r.code[i].pc)
	return rules != nil && rules.CFA.Reg == regBP
}

// isForeign reports that an instruction's source is an argument, or comes from
// memory outside the call's frame.
func (r *routine) isForeign(i int, source x86asm.Arg) bool {
	from, isRegister := source.(x86asm.Reg)
	switch m, isMemory := source.(x86asm.Mem); {
	case isMemory && r.code[i].Op != x86asm.LEA:
		return !r.pointsAtFrame(i, m.Base)
	case isMemory:
		from = m.Base
	case !isRegister:
		return true
	}
	if from != x86asm.RBX && r.pointsAtFrame(i, from) {
		return false
	}
	writes := func(inst instruction) bool {
		return inst.Args[0] == from && inst.Op != x86asm.PUSH && inst.Op != x86asm.TEST && inst.Op != x86asm.CMP
	}
	for j := i - 1; j >= 0 && !transfers(&r.code[j].Inst); j-- {
		switch earlier := r.code[j]; {
		case !writes(earlier):
		case earlier.Op == x86asm.MOV, earlier.Op == x86asm.LEA:
			return r.isForeign(j, earlier.Args[1])
		case earlier.Op == x86asm.POP:
			return false
		}
	}
	argument := slices.Contains([]x86asm.Reg{x86asm.RDI, x86asm.RSI, x86asm.RDX, x86asm.RCX}, from)
	return from == x86asm.RIP || argument && (!r.described || !slices.ContainsFunc(r.code[:i], writes))
}

// pointsAtFrame reports a register by which an instruction may address the call's
// own variables. Clang uses rbx for that in a realigned frame.
func (r *routine) pointsAtFrame(i int, base x86asm.Reg) bool {
	if base != x86asm.RBP && base != x86asm.RBX {
		return base == x86asm.RSP
	}
	return r.unwindsByFramePointer(i) || slices.ContainsFunc(r.code, func(inst instruction) bool {
		m, _ := inst.Args[1].(x86asm.Mem)
		return inst.Args[0] == x86asm.RBP && (inst.Args[1] == x86asm.RSP || inst.Op == x86asm.LEA && m.Base == x86asm.RSP)
	})
}

// leavesAfter reports that only registers are restored between an instruction
// and a return or an indirect jump, other than through a table.
func (r *routine) leavesAfter(i int) bool {
	for _, inst := range r.code[i+1:] {
		_, direct := inst.Args[0].(x86asm.Rel)
		indexed := slices.ContainsFunc(inst.Args[:2], func(arg x86asm.Arg) bool { m, _ := arg.(x86asm.Mem); return m.Index != 0 })
		m, _ := inst.Args[1].(x86asm.Mem)
		switch {
		case inst.Op == x86asm.NOP:
		case indexed, inst.Op == x86asm.LEAVE, inst.Args[0] == x86asm.RSP && (inst.Args[1] == x86asm.RBP || m.Base == x86asm.RBP):
			return false
		case transfers(&inst.Inst):
			return inst.Op == x86asm.RET || inst.Op == x86asm.JMP && !direct
		}
	}
	return false
}
