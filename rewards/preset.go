package rewards

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"branchflip/questions"
)

// Preset is a way to turn what an answer did into a score.
type Preset string

// The presets. The empty Preset is the question's own: Aimed, or Strict for a question that has no decoys.
const (
	// Aimed pays for an inversion by how few of the target's other questions the
	// same run flips, so that no reply does well without reading its question.
	Aimed Preset = "aimed"
	// Strict pays 2 for any inversion, and less for progress that junk does not make too.
	Strict Preset = "strict"
	// Classic pays 2 for an inversion and 1 for a reach, as R1-Fuzz does.
	Classic Preset = "classic"
)

// ParsePreset returns the preset of a name. That of the empty name is Strict.
func ParsePreset(name string) (Preset, error) {
	switch preset := Preset(strings.ToLower(name)); preset {
	case "":
		return Strict, nil
	case Aimed, Strict, Classic:
		return preset, nil
	}
	return "", fmt.Errorf("unknown preset %.40q: use aimed, strict or classic", name)
}

// For returns the preset that scores a question, or an error if this one cannot.
func (p Preset) For(truth *questions.Truth) (Preset, error) {
	p, err := ParsePreset(cmp.Or(string(p), truth.Preset))
	if err == nil && p == Aimed && truth.Decoys == nil {
		err = fmt.Errorf("question %s has no decoys, which the preset aimed needs: make the questions again, or use strict", truth.ID)
	}
	return p, err
}

// grade completes a verdict on an input that has been run.
func (r *rule) grade(v *Verdict) {
	if v.Status != Inverted && r.isCopy(v.Input) {
		v.Status = Copied
	}
	v.Score = r.preset.score(v)
}

// copyTest returns the test for a copy of a seed. In text, white space counts only under Classic.
func (p Preset) copyTest(seed []byte) func(input []byte) bool {
	if p == Classic || !questions.IsText(seed) {
		return func(input []byte) bool { return bytes.Equal(input, seed) }
	}
	squeezed := bytes.Join(bytes.Fields(seed), nil)
	return func(input []byte) (same bool) {
		rest := squeezed
		for field := range bytes.FieldsSeq(input) {
			if rest, same = bytes.CutPrefix(rest, field); !same {
				return false
			}
		}
		return len(rest) == 0
	}
}

func (p Preset) score(v *Verdict) float64 {
	switch {
	case v.Status == Inverted && p == Aimed:
		return aimedScore(v.Breadth)
	case v.Status == Inverted:
		return 2
	case p != Classic && v.Status == Copied:
		return 0
	case p == Aimed:
		return 0.1 // the seed reaches the condition already, and so does any padded copy of it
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
