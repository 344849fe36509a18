package findings

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/store"
)

// ErrDenied marks a failure that the sandbox may have caused, and that is therefore no finding.
var ErrDenied = errors.New("the sandbox may be the cause")

// deniedDir is where a store keeps an input of each such failure.
const deniedDir = ".denied"

// corruption matches the kinds that are bugs whatever led to them.
var corruption = regexp.MustCompile(`buffer-(over|under)flow|out-of-bounds|insufficient-object-size|use-after-|double-free`)

// afterDenial reports a failure that could be the harness's answer to what it was denied.
func (r *Report) afterDenial() bool { return len(r.Denied) > 0 && !corruption.MatchString(r.Kind) }

// Suspects returns the denials that may have made an input fail as in a report.
//
// Running it outside the sandbox would tell, but it is untrusted. So the denials count as
// harmless if a like input meets them all and passes. One of another length would prove
// little, since harnesses return early from short inputs.
func Suspects(ctx context.Context, program Program, input []byte, report *Report) ([]string, error) {
	if !report.afterDenial() {
		return nil, nil
	}
	denied, passed, err := program.Denials(ctx, input)
	if err != nil || passed { // the report is of a process that ran other inputs too
		denied = report.Denied
	}
	for _, part := range [][2]int{{0, len(input)}, {0, 1}, {len(input) - 1, len(input)}} {
		if err != nil || len(denied) == 0 || len(input) == 0 {
			break
		}
		like := slices.Clone(input)
		for i := part[0]; i < part[1]; i++ {
			like[i] = ^like[i]
		}
		var met []string
		if met, passed, err = program.Denials(ctx, like); passed && len(without(denied, met)) == 0 {
			denied = nil
		}
	}
	return denied, err
}

func without(list, others []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(others, s) })
}

// checkDenials returns an ErrDenied if the sandbox may be why a program fails on an input.
func (c *Collector) checkDenials(ctx context.Context, program Program, input []byte, report *Report) error {
	suspects, err := Suspects(ctx, program, input, report)
	if err != nil || len(suspects) == 0 {
		return err
	}
	return c.setAside(input, report, suspects)
}

// setAside keeps an input, in case the bug is real, and returns the ErrDenied that says where.
func (c *Collector) setAside(input []byte, report *Report, denied []string) error {
	path := filepath.Join(c.Store.Dir(), deniedDir, fmt.Sprintf("%.4x", sha256.Sum256([]byte(c.Target+report.Title()))))
	if err := store.WriteBytes(path, input); err != nil {
		return err
	}
	return fmt.Errorf("%s is not filed as a finding, since %w:\n  %s\nIf you trust its input, `branchflip replay --no-sandbox --target %s %s` shows whether it is a bug",
		report.Title(), ErrDenied, strings.Join(denied, "\n  "), Quote(c.Target), Quote(path))
}
