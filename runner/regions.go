package runner

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"branchflip/runner/internal/shim"
)

func readRegions(pid int) ([]shim.Region, error) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", pid))
	var stack unix.Rlimit
	if err != nil || len(table) == 0 || unix.Prlimit(pid, unix.RLIMIT_STACK, nil, &stack) != nil {
		return nil, errWorkerDied
	}
	return parseRegions(table, stack.Cur), nil
}

// parseRegions divides all of an address space by how it is put back. Each mapping in the table has a line as in
// parseMaps, and then lines of the form "Name: value". Package procfs only sums those up.
func parseRegions(table []byte, stackLimit uint64) (regions []shim.Region) {
	const top = 1<<47 - shim.Page
	var end uint64
	extend := func(to uint64, kind shim.RegionKind) {
		if to = min(to, top); to <= end {
			return
		} else if last := len(regions) - 1; last >= 0 && regions[last].Kind == kind {
			regions[last].End = to
		} else {
			regions = append(regions, shim.Region{Start: end, End: to, Kind: kind})
		}
		end = to
	}
	var m mapping
	var empty bool
	for line := range bytes.Lines(table) {
		if next, ok := parseMapping(line); ok {
			m, empty = next, true
			continue
		}
		switch fields := bytes.Fields(line); {
		case len(fields) < 2:
		case string(fields[0]) == "Rss:" || string(fields[0]) == "Swap:":
			empty = empty && string(fields[1]) == "0"
		case string(fields[0]) == "VmFlags:": // the last line
			has := func(flag string) bool {
				return slices.ContainsFunc(fields, func(f []byte) bool { return string(f) == flag })
			}
			kind := shim.Fixed
			switch {
			case has("wr") && has("wf"):
				kind = shim.Wiped
			case has("wr") && !has("ms"):
				kind = shim.Copied
			case m.rights == "---p" && m.path == "" && empty:
				kind = shim.Reserved
			}
			if m.path == "[stack]" { // it grows without a system call
				m.lo = min(m.lo, m.hi-min(m.hi, stackLimit&^(shim.Page-1)))
			}
			extend(m.lo, shim.Free)
			extend(m.hi, kind)
		}
	}
	extend(top, shim.Free)
	return regions
}
