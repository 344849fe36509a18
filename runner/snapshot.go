package runner

import (
	"context"
	"fmt"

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
	if err := s.unpin(); err != nil {
		return "", err
	}
	reply, err := ask(shim.Start)
	child := int(reply.Detail)
	s.ws.guard.Denied() // the guard takes the server's look at /proc for a run's
	if err == nil && reply.Fate == shim.Kept && s.control.RegionCount == 0 {
		var regions []shim.Region
		if regions, err = readRegions(child); len(regions) > shim.MaxRegions {
			return "its start-up makes too many mappings", nil
		}
		s.control.RegionCount = uint64(copy(s.control.Regions[:], regions))
	}
	if err == nil && reply.Fate == shim.Kept {
		reply, err = ask(shim.Take)
	}
	if err != nil {
		return "", err
	} else if reply.Fate == shim.Kept {
		s.child = child
		return "", nil
	} else if reply.Detail == unix.SYS_OPEN || reply.Detail == unix.SYS_PREAD64 {
		return "this system does not show which of its pages a run writes (for a sanitizer's, that takes Linux 6.7)", nil
	}
	return fmt.Sprintf("restoring needs %s, which fails here", sandbox.CallName(uint32(reply.Detail))), nil
}

// runRestored runs an input in the child that is reused. If it is not done, the input needs a new one.
func (s *forkServer) runRestored(ctx context.Context, j *job) (done bool, err error) {
	record, way := &s.t.launch.snapshots, shim.Reuse
	if s.child == 0 {
		obstacle, err := s.takeSnapshot(ctx)
		if obstacle != "" {
			record.note("leave no process to restore: " + obstacle)
		}
		if s.child == 0 {
			return false, err
		}
	}
	if writes := s.ws.guard.Writes(); writes != s.guardWrites {
		way, s.guardWrites = shim.ReuseGuarded, writes
	}
	defer s.release()
	if err := s.place(); err != nil {
		return false, err
	}
	reply, verdict, err := s.execute(ctx, j, way)
	if err != nil {
		return false, err
	}
	if reply.Fate != shim.Kept {
		s.child = 0
	}
	if reply.Cause == shim.AskedForCores {
		s.t.launch.asksForCores.Store(true)
	} else {
		record.note(habitOf(reply))
	}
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
		return "change their mappings or signal handlers, or count their cores, so often that a fork is faster"
	case shim.MuchMemory:
		return "write more memory than is worth copying back"
	}
	return "crash, hang or get a signal"
}
