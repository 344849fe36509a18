package runner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"branchflip/internal/sandbox"
	"branchflip/runner/internal/shim"
)

// trySnapshot finds out, with a target's first server, whether its children can be restored.
func (s *forkServer) trySnapshot(ctx context.Context) error {
	c, record := &s.t.config, &s.t.launch.snapshots
	if record.credit, record.insisted = mostCredit, c.Executor == ExecutorSnapshot; c.Executor == ExecutorFork {
		record.giveUp("it was asked for")
		return nil
	}
	obstacle, err := s.takeSnapshot(ctx)
	if record.giveUp(obstacle); err == nil && obstacle != "" && record.insisted {
		return c.noSnapshots(obstacle)
	}
	return err
}

// describeFiles tells the server which descriptors a run starts with, unless they are too many.
func (s *forkServer) describeFiles(held openFiles) {
	var open []uint32
	var bits uint64
	for fd := range held {
		if fd >= shim.OpenLimit {
			return
		} else if fd < shim.ServerFD {
			open, bits = append(open, uint32(fd)), bits|1<<fd
		}
	}
	if s.control.OpenFiles = bits; bits != 0 {
		s.control.SnapshotFilter.Set(sandbox.SnapshotFilter(open))
	}
}

// takeSnapshot has the server start a child to reuse, or says why it cannot.
func (s *forkServer) takeSnapshot(ctx context.Context) (obstacle string, err error) {
	if s.control.OpenFiles == 0 {
		return "its start-up leaves too many files open", nil
	}
	ask := func(way shim.Way) (shim.Reply, error) {
		if err := s.send(shim.Request{Way: way}); err != nil {
			return shim.Reply{}, err
		}
		return s.await(ctx, func() error { return nil })
	}
	reply, err := ask(shim.Start)
	s.ws.guard.Denied() // the guard takes the server's look at /proc for a run's
	if err == nil && reply.Fate == shim.Kept && s.control.RegionCount == 0 {
		var regions []shim.Region
		if regions, err = readRegions(int(reply.Detail)); len(regions) > shim.MaxRegions {
			return "its start-up makes too many mappings", nil
		}
		s.control.RegionCount = uint64(copy(s.control.Regions[:], regions))
	}
	if err == nil && reply.Fate == shim.Kept {
		reply, err = ask(shim.Take)
	}
	if s.hasSnapshot = err == nil && reply.Fate == shim.Kept; s.hasSnapshot || err != nil {
		return "", err
	} else if reply.Detail == unix.SYS_OPEN || reply.Detail == unix.SYS_PREAD64 {
		return "this system does not show which of its pages a run writes (for a sanitizer's, that takes Linux 6.7)", nil
	}
	return fmt.Sprintf("restoring needs %s, which fails here", sandbox.CallName(uint32(reply.Detail))), nil
}

// runRestored runs an input in the child that is reused. If it is not done, the input needs a new one.
func (s *forkServer) runRestored(ctx context.Context, j *job) (done bool, err error) {
	record, way := &s.t.launch.snapshots, shim.Reuse
	if !s.hasSnapshot {
		obstacle, err := s.takeSnapshot(ctx)
		if obstacle != "" {
			record.note("leave no process to restore: " + obstacle)
		}
		if !s.hasSnapshot {
			return false, err
		}
	}
	if answered := s.ws.guard.Answered(); answered != s.answered {
		way, s.answered = shim.ReuseGuarded, answered
	}
	reply, verdict, err := s.execute(ctx, j, way)
	if err != nil {
		return false, err
	}
	s.hasSnapshot = reply.Fate == shim.Kept
	record.note(habitOf(reply))
	// What earlier runs left resident must not count against the limit on memory.
	if !j.ticket.putOff && (reply.Fate == shim.Refused || verdict == OOM) {
		s.ws.takeStderr()
		s.ws.guard.Denied()
		return false, s.ws.resetScratch()
	}
	return true, s.collect(j, reply, verdict)
}

// habitOf words what a run did that cannot be undone, or returns "".
func habitOf(reply shim.Reply) string {
	switch reply.Cause {
	case shim.NoCause:
		return ""
	case shim.LastingCall:
		if reply.Detail == unix.SYS_CLONE || reply.Detail == unix.SYS_CLONE3 {
			return "start threads or processes"
		}
		return fmt.Sprintf("do what cannot be undone, with %s", sandbox.CallName(uint32(reply.Detail)))
	case shim.ManyCalls:
		return "change their mappings or signal handlers so often that a fork is faster"
	case shim.MuchMemory:
		return "write more memory than is worth copying back"
	}
	return "crash, hang or get a signal"
}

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
