package findings

import (
	"cmp"
	"context"
	"errors"
	"os"
	"reflect"
	"slices"
)

// Collector turns one target's crashes into findings. It is for one goroutine.
type Collector struct {
	Store  *Store
	Target string
	// Programs are the builds that may show a bug, the most telling first. There is at least one.
	Programs []Program
	// Options, if set, are those that the first program runs under.
	Options *Options
	// Relocate, if set, maps a build's source path to the user's.
	Relocate func(path string) string
	// SourceDirs are the only directories from which the source of a frame is copied into a finding.
	SourceDirs []string
	// Found, if set, is told of a new finding when it has been minimised, and of a known one whenever it is met.
	Found func(f *Finding, isNew bool)
	// Lost, if set, is told why a crash in a Queue could not be examined or stored.
	Lost func(error)
}

// Crash is an input that is said to show a bug.
type Crash struct {
	Input   []byte
	FoundBy string
	// Report is the finder's own, or nil.
	Report *Report
}

// sighting is a crash that has been filed.
type sighting struct {
	finding *Finding
	isNew   bool
	program Program // that shows it; nil if none was seen to
}

// Add returns the finding, new or known, that a crash shows. It is nil if
// the input passes and its finder's report is no proof of a bug.
func (c *Collector) Add(ctx context.Context, crash Crash) (*Finding, error) {
	s, err := c.examine(ctx, crash)
	if err != nil || s == nil {
		return nil, err
	}
	return s.finding, c.finish(ctx, s)
}

// examine runs a crash again and files it, or returns nil.
func (c *Collector) examine(ctx context.Context, crash Crash) (*sighting, error) {
	if input := c.Options.cut(crash.Input); len(input) < len(crash.Input) {
		crash.Input, crash.Report = input, nil
	}
	if crash.Report != nil && crash.Report.isDistinctive() {
		if list, err := c.Store.List(c.Target); err != nil {
			return nil, err
		} else if known := match(list, c.Target, crash.Report); known != nil && known.Status == Open {
			return &sighting{finding: known}, known.keepOther(crash.Input)
		}
	}
	var best *Report
	var shows Program
	var denial error
	for i, program := range c.Programs {
		_, report, err := program.FirstFailure(ctx, [][]byte{crash.Input})
		if err != nil && !isTooLarge(err) {
			return nil, err
		} else if report == nil || i > 0 && report.Exhausted() { // only the first has the limits that count
			continue
		}
		if err := c.checkDenials(ctx, program, crash.Input, report); errors.Is(err, ErrDenied) {
			denial = cmp.Or(denial, err)
			continue
		} else if err != nil {
			return nil, err
		}
		if best == nil || report.isDistinctive() || len(best.Frames) == 0 && len(report.Frames) > 0 {
			best, shows = report, program
		}
		if best.isDistinctive() {
			break
		}
	}
	if best != nil {
		crash.Report = best
	} else if denial != nil || crash.Report == nil || crash.Report.Exhausted() {
		return nil, denial
	} else if crash.Report.afterDenial() {
		return nil, c.setAside(crash.Input, crash.Report, crash.Report.Denied)
	}
	return c.file(ctx, crash, shows)
}

// file stores a crash with the report of a program, or with its finder's if that is nil.
func (c *Collector) file(ctx context.Context, crash Crash, program Program) (s *sighting, err error) {
	s = &sighting{program: program}
	fresh := Finding{Target: c.Target, FoundBy: crash.FoundBy, Status: Flaky, Report: c.relocated(crash.Report), Command: c.Programs[0].Command(), Options: c.Options}
	if program != nil {
		fresh.Status, fresh.Command = Open, program.Command()
		if err := c.followEdits(ctx, crash.Report, program); err != nil {
			return nil, err
		}
	}
	if s.finding, s.isNew, err = c.Store.Add(fresh, crash.Input); err != nil || s.isNew {
		return s, err
	} else if s.finding.Status == Open || program == nil {
		return s, s.finding.keepOther(crash.Input)
	}
	return s, c.Store.update(s.finding, func(f *Finding) error {
		f.Status, f.Report, f.Command, f.Options, f.FirstSize = Open, fresh.Report, fresh.Command, c.Options, len(crash.Input)
		return f.replaceInput(crash.Input)
	})
}

// followEdits updates the finding, if any, whose own input now fails as in a report
// that matches none: its line has moved, or its fix has been undone.
func (c *Collector) followEdits(ctx context.Context, report *Report, program Program) error {
	list, err := c.Store.List(c.Target)
	if err != nil || match(list, c.Target, report) != nil {
		return err
	}
	for _, f := range list {
		input, err := os.ReadFile(f.InputPath())
		if err != nil || !f.sameFunction(report) {
			continue
		}
		_, now, err := program.FirstFailure(ctx, [][]byte{input})
		if err != nil && !isTooLarge(err) {
			return err
		} else if now != nil && now.SameBug(report) {
			return c.reopen(f, now, program)
		}
	}
	return nil
}

// reopen notes how a finding's input fails now.
func (c *Collector) reopen(f *Finding, now *Report, program Program) error {
	report := c.relocated(now)
	if f.Status == Open && f.Command == program.Command() && reflect.DeepEqual(f.Options, c.Options) &&
		(f.Kind == Timeout || slices.Equal(f.Frames, report.Frames) && f.Origin == report.Origin) {
		return nil
	}
	return c.Store.update(f, func(f *Finding) error {
		f.Status, f.Report, f.Command, f.Options = Open, report, program.Command(), c.Options
		return nil
	})
}

func (c *Collector) relocated(r *Report) Report {
	moved := *r
	moved.Frames = append([]Frame{}, r.Frames...)
	relocate := func(f *Frame) {
		if c.Relocate != nil && f.File != "" {
			f.File = c.Relocate(f.File)
		}
	}
	for i := range moved.Frames {
		relocate(&moved.Frames[i])
	}
	relocate(&moved.Origin)
	moved.excerpts = c.excerptsOf(r, &moved)
	return moved
}

// finish minimises a new finding, for as long as the context lasts, and tells of it.
func (c *Collector) finish(ctx context.Context, s *sighting) (err error) {
	if s.isNew && s.program != nil && s.finding.Kind != Timeout { // each success would take the whole limit
		err = c.minimise(ctx, s.finding, s.program)
	}
	if c.Found != nil {
		c.Found(s.finding, s.isNew)
	}
	return err
}
