package runner

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"branchflip/runner/internal/machine"
	"branchflip/runner/internal/shim"
)

// systemLibrary matches the runtimes whose ways to jump and to draw random numbers are known by name.
var systemLibrary = regexp.MustCompile(`/(?:ld-linux-x86-64|ld|lib(?:c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind))(?:-[\d.]+)?\.so[.\d]*$`)

var hazardMarks = map[machine.HazardKind]shim.Marks{
	machine.SwitchesStack: shim.Jumped, machine.DrawsRandom: shim.Random, machine.ReadsCycles: shim.Cycles,
}

// trapsOf returns the instructions of a loaded file that a run must not pass unnoticed.
func trapsOf(path string, image *machine.Image, bias uint64) (traps []shim.Trap) {
	if systemLibrary.MatchString(path) {
		return nil
	}
	for _, h := range image.Hazards() {
		// A longjmp or an unwinder that is linked in is followed from its entry.
		start := image.FunctionStart(h.PC)
		followed := start != 0 && (strings.Contains(image.Name(start), "_Unwind_") || strings.Contains(image.Name(start), "__libunwind_") ||
			slices.ContainsFunc(image.FindCode(longjmpCode), func(pc uint64) bool { return image.FunctionStart(pc) == start }))
		if !followed {
			traps = append(traps, shim.Trap{PC: bias + h.PC, Marks: hazardMarks[h.Kind]})
		}
	}
	return traps
}

// setTraps tells the server where to set breakpoints.
func (s *forkServer) setTraps() {
	var traps []shim.Trap
	for _, m := range s.space.modules {
		// An unwinder that is linked in cannot be overridden, only caught in the act.
		if raise := m.image.Symbol("_Unwind_RaiseException"); raise != 0 {
			traps = append(traps, shim.Trap{PC: m.bias + raise, Marks: shim.Lost})
		} else if hidesUnwinder(m.image) {
			s.untrapped |= shim.Lost
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.space.files)) {
		if systemLibrary.MatchString(path) {
			continue
		}
		// What cannot be opened is the fork server itself, or code that the target has generated.
		if image, err := s.t.image(path); err == nil {
			lo, _ := image.Extent()
			traps = append(traps, trapsOf(path, image, s.space.files[path]-lo)...)
		}
	}
	slices.SortStableFunc(traps, func(a, b shim.Trap) int { return int(a.Marks) - int(b.Marks) })
	s.control.TrapCount = uint64(copy(s.control.Traps[:], traps))
	for _, trap := range traps[s.control.TrapCount:] {
		s.untrapped |= trap.Marks
	}
}
