package rewards

import (
	"bytes"
	"fmt"
	"strings"

	"branchflip/questions"
)

// Preset is a way to turn what an answer did into a score.
type Preset string

// The presets. The empty Preset is Strict.
const (
	// Strict pays only for progress that junk does not make too.
	Strict Preset = "strict"
	// Classic pays 2 for an inversion and 1 for a reach, as R1-Fuzz does.
	Classic Preset = "classic"
)

// ParsePreset returns the preset of a name.
func ParsePreset(name string) (Preset, error) {
	switch preset := Preset(strings.ToLower(name)); preset {
	case "":
		return Strict, nil
	case Strict, Classic:
		return preset, nil
	}
	return "", fmt.Errorf("unknown preset %q: use strict or classic", name)
}

func isCopy(input, seed []byte, preset Preset) bool {
	if preset == Strict && questions.IsText(seed) {
		input, seed = bytes.Join(bytes.Fields(input), nil), bytes.Join(bytes.Fields(seed), nil)
	}
	return bytes.Equal(input, seed)
}

func (p Preset) score(v *Verdict) float64 {
	switch {
	case v.Status == Inverted:
		return 2
	case p == Strict && v.Status == Copied:
		return 0
	case p == Strict:
		d := share(v.Steps, func(s Step) bool { return !s.Free })
		return 0.1 + 0.9*d*d
	case v.Status == Copied:
		return 0.1
	case v.Status == Reached:
		return 1
	default:
		d := share(v.Steps, func(s Step) bool { return s.Kind == questions.EnterFunction })
		return d * d
	}
}

// share returns how many of the steps that count were passed, or 0 if none count.
func share(steps []Step, counts func(Step) bool) float64 {
	var passed, all float64
	for _, s := range steps {
		if counts(s) {
			if all++; s.Passed {
				passed++
			}
		}
	}
	return passed / max(all, 1)
}
