package machine

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// Compare is an instruction that compares two integers, or tests the bits of one.
type Compare struct {
	PC           uint64
	Line, Column int
	Size         int // of the operands, in bytes
	Operands     [2]Operand
	Masks        bool // the second operand selects bits of the first
	Equality     bool // the first use of its flags asks only whether the operands are equal
}

// Operand is the sum Base + Index*Scale + Offset, or what memory holds there.
// Registers are numbered as instructions encode them, from 1; 0 is none.
type Operand struct {
	Base, Index, Scale int
	Offset             uint64
	InMemory           bool
	InImage            bool // Offset is a link-time address
}

// Constant reports an operand that is part of the instruction.
func (o Operand) Constant() bool { return o.Base == 0 && !o.InMemory }

var (
	asksIfEqual = []x86asm.Op{x86asm.JE, x86asm.JNE, x86asm.SETE, x86asm.SETNE, x86asm.CMOVE, x86asm.CMOVNE}
	keepsFlags  = []x86asm.Op{x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA, x86asm.POP, x86asm.NOP}
)

// Compares returns a function's compare instructions. Of one whose operands cannot
// be described, such as floating-point numbers, Size is 0.
func (im *Image) Compares(f *Function) (all []Compare) {
	unused := false // the flags of the last one
	for next, inst := range im.instructions(f.Start, f.End) {
		if unused && slices.Contains(asksIfEqual, inst.Op) {
			all[len(all)-1].Equality = true
		}
		unused = unused && slices.Contains(keepsFlags, inst.Op)
		integers := inst.Op == x86asm.CMP || inst.Op == x86asm.TEST
		if !integers && !slices.Contains([]x86asm.Op{x86asm.BT, x86asm.UCOMISS, x86asm.UCOMISD, x86asm.COMISS, x86asm.COMISD}, inst.Op) {
			continue
		}
		c := Compare{PC: next - uint64(inst.Len), Masks: inst.Op == x86asm.TEST}
		if _, r := im.rowAt(c.PC); r != nil {
			c.Line, c.Column = int(r.line), int(r.column)
		}
		left, size := operandOf(inst, 0, next)
		if right, known := operandOf(inst, 1, next); integers && known > 0 {
			c.Size, c.Operands = size, [2]Operand{left, right}
		}
		if c.Masks && inst.Args[0] == inst.Args[1] {
			c.Masks, c.Operands[1] = false, Operand{} // the usual way to compare with 0
		}
		all, unused = append(all, c), true
	}
	return all
}

// operandOf describes an argument of the instruction that ends at next. The size is 0 if it cannot.
func operandOf(inst *x86asm.Inst, i int, next uint64) (o Operand, size int) {
	switch a := inst.Args[i].(type) {
	case x86asm.Imm:
		return Operand{Offset: uint64(a)}, 8
	case x86asm.Reg:
		o.Base, size = register(a)
		return o, size
	case x86asm.Mem:
		if a.Segment != 0 || inst.AddrSize != 64 {
			return o, 0
		}
		o = Operand{Scale: int(a.Scale), Offset: uint64(int32(a.Disp)), InMemory: true, InImage: a.Base == x86asm.RIP}
		o.Base, _ = register(a.Base)
		if o.Index, _ = register(a.Index); o.InImage {
			o.Offset += next
		}
		return o, inst.MemBytes
	}
	return o, 0
}

// register returns the number and the size of a general register, or zeros for any other, and for AH to BH.
func register(r x86asm.Reg) (number, size int) {
	switch {
	case x86asm.AL <= r && r <= x86asm.BL:
		return 1 + int(r-x86asm.AL), 1
	case x86asm.SPB <= r && r <= x86asm.R15B:
		return 5 + int(r-x86asm.SPB), 1
	case x86asm.AX <= r && r <= x86asm.R15:
		return 1 + int(r-x86asm.AX)%16, 2 << (int(r-x86asm.AX) / 16)
	}
	return 0, 0
}
