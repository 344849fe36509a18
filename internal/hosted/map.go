package hosted

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

// Map describes the counters of a rewritten target. Those of its functions lie end to end, in this order.
type Map struct {
	Functions []Function `json:"functions"`
}

// Function is a compiled method. Its counters are numbered from 0, which counts its calls.
type Function struct {
	// Name is unique, and the same in every build.
	Name string `json:"name"`
	// Display ends, after a dot, in the name that the source has, or in <init>, <clinit> or <lambda>.
	Display string `json:"display"`
	// Harness marks the function that takes the input.
	Harness bool `json:"harness"`
	// Input tells a reader how a harness splits its input, where the sources do not show that. It is optional.
	Input string `json:"input"`
	// File is the source's path at build time, or the end of it. The checksums are optional, in hexadecimal.
	File   string `json:"file"`
	MD5    string `json:"md5"`
	SHA1   string `json:"sha1"`
	SHA256 string `json:"sha256"`

	Counters int `json:"counters"`
	// These are in the order of the compiled code.
	Lines    []Line   `json:"lines"`
	Jumps    []Jump   `json:"jumps"`
	Switches []Switch `json:"switches"`
}

// At is a line, or else the line and the column of a start and of an end. Columns count UTF-16 units from 1.
type At []int

// Line is a counter that is raised before the code at some place runs.
type Line struct {
	At      At  `json:"at"`
	Counter int `json:"counter"`
}

// Jump is a conditional jump, with a counter on each way out.
type Jump struct {
	At At `json:"at"`
	// Test says when it is taken. See [condition.whenTaken].
	Test   string `json:"test"`
	Taken  int    `json:"taken"`
	Fallen int    `json:"fallen"`
}

// Switch is a jump to one of many places. With columns, it may be at the statement before its own, or at column 0 if there is none.
type Switch struct {
	At   At    `json:"at"`
	Arms []Arm `json:"arms"`
}

// Arm is a place that a switch jumps to. Falling through to it does not count. If it has no source, it is at line 0.
type Arm struct {
	Line
	// Keys is the number of values that lead there, or 0 if that is unknown.
	Keys int `json:"keys"`
	// Default is set in one arm of a switch, or in none if that is unknown.
	Default bool `json:"default"`
}

const mostCounters, mostLines = 1 << 26, 1 << 24

// parseMap returns a map whose numbers can be trusted.
func parseMap(data []byte) (*Map, error) {
	m, names, total := new(Map), map[string]bool{}, 0
	if err := json.Unmarshal(data, m); err != nil {
		return nil, err
	}
	for _, f := range m.Functions {
		if f.Counters < 1 || f.Counters > mostCounters-total {
			return nil, fmt.Errorf("%s has %d counters, and all together may have %d", f.Name, f.Counters, mostCounters)
		} else if names[f.Name] {
			return nil, fmt.Errorf("two functions are named %s", f.Name)
		} else if err := f.check(); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		names[f.Name], total = true, total+f.Counters
	}
	return m, nil
}

func (f *Function) check() error {
	if len(f.Lines) == 0 {
		return errors.New("it has no lines")
	}
	uses := slices.Clone(f.Lines)
	for _, j := range f.Jumps {
		uses = append(uses, Line{j.At, j.Taken}, Line{j.At, j.Fallen})
	}
	for _, s := range f.Switches {
		uses = append(uses, Line{At: s.At})
		for _, arm := range s.Arms {
			if slices.Equal(arm.At, At{0}) {
				arm.At = s.At
			}
			uses = append(uses, arm.Line)
		}
	}
	for _, use := range uses {
		if n := len(use.At); n != 1 && n != 4 || n != len(f.Lines[0].At) || slices.Min(use.At) < 0 || slices.Max(use.At) > mostLines {
			return fmt.Errorf("%v is not a position", use.At)
		} else if use.Counter < 0 || use.Counter >= f.Counters {
			return fmt.Errorf("it has no counter %d", use.Counter)
		}
	}
	return nil
}

// sourceName returns the function's name as its source spells it.
func (f *Function) sourceName() string { return f.Display[strings.LastIndexByte(f.Display, '.')+1:] }

func (f *Function) hasColumns() bool { return len(f.Lines[0].At) > 1 }

// fingerprint depends on nothing but the compiled code, so that scoring needs no sources. Stored questions have it.
func (f *Function) fingerprint() uint64 {
	sum := fnv.New64a()
	_, _ = fmt.Fprintln(sum, f.Counters) // a hash does not fail
	for _, j := range f.Jumps {
		_, _ = fmt.Fprintln(sum, j.At, j.Test, j.Taken, j.Fallen)
	}
	for _, s := range f.Switches {
		for _, arm := range s.Arms {
			_, _ = fmt.Fprintln(sum, s.At, arm.At, arm.Counter, arm.Default)
		}
	}
	return sum.Sum64()
}
