package machine

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// DWARF register numbers.
const regBP, regSP = 6, 7

// Registers is the part of a thread's state that finding callers needs.
type Registers struct{ PC, SP, BP uint64 }

func (im *Image) readUnwindTable() (table frame.FrameDescriptionEntries) {
	section := im.file.Section(".eh_frame")
	if section == nil {
		return nil
	}
	defer ignoreMalformed()
	table, _ = frame.Parse(im.section(".eh_frame"), binary.LittleEndian, 0, 8, section.Addr)
	slices.SortFunc(table, func(a, b *frame.FrameDescriptionEntry) int { return cmp.Compare(a.Begin(), b.Begin()) })
	return table
}

// ignoreMalformed lets a function return its zero results when the frame
// package panics, which is how that package reports malformed tables.
func ignoreMalformed() { _ = recover() }

// FunctionStart returns the start of the function that holds pc, or 0.
func (im *Image) FunctionStart(pc uint64) uint64 {
	if fde, err := im.unwindTable().FDEForPC(pc); err == nil {
		return fde.Begin()
	}
	return 0
}

func (im *Image) frameAt(pc uint64) (rules *frame.FrameContext) {
	defer ignoreMalformed()
	if fde, err := im.unwindTable().FDEForPC(pc); err == nil {
		rules, _ = fde.EstablishFrame(pc)
	}
	return rules
}

// Caller returns the registers of the caller of the frame that is at pc. At the
// outermost frame its PC is 0; ok is false if the caller cannot be found.
func (im *Image) Caller(pc uint64, regs Registers, peek func(addr uint64) uint64) (caller Registers, ok bool) {
	rules := im.frameAt(pc)
	if rules == nil {
		return caller, false
	}
	returnRule := rules.Regs[rules.RetAddrReg]
	if returnRule.Rule == frame.RuleUndefined {
		return caller, true
	}
	base, known := map[uint64]uint64{regSP: regs.SP, regBP: regs.BP}[rules.CFA.Reg]
	if !known || rules.CFA.Rule != frame.RuleCFA || returnRule.Rule != frame.RuleOffset {
		return caller, false
	}
	caller = Registers{SP: base + uint64(rules.CFA.Offset), BP: regs.BP}
	caller.PC = peek(caller.SP + uint64(returnRule.Offset))
	if saved := rules.Regs[regBP]; saved.Rule == frame.RuleOffset {
		caller.BP = peek(caller.SP + uint64(saved.Offset))
	}
	return caller, caller.SP > regs.SP && caller.PC != 0
}
