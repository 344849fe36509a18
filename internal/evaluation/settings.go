package evaluation

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"branchflip/internal/attempt"
	"branchflip/rewards"
	"branchflip/runner"
)

// Settings are all that decides what an evaluation's samples mean. Addresses,
// keys, budgets and concurrency do not, so they may change between runs.
type Settings struct {
	Version     int            `json:"version"`
	Model       string         `json:"model"`
	ServedAs    string         `json:"served_as,omitempty"`
	Temperature *float64       `json:"temperature"`
	MaxTokens   int            `json:"max_tokens"`
	ExtraBody   string         `json:"extra_body_sha256,omitempty"`
	Dictionary  string         `json:"dictionary_sha256,omitempty"`
	Preset      rewards.Preset `json:"preset"` // "mixed" if each question has its own, and they differ
	Samples     int            `json:"samples"`
	Turns       int            `json:"turns"`
	Baselines   []string       `json:"baselines"`
	Questions   int            `json:"questions"`
	QuestionSum string         `json:"questions_sha256"`
	// Targets has how each target is run, by its name in the questions.
	Targets map[string]string `json:"targets"`
}

func (s *Settings) setSolver(c attempt.Config) {
	if s.Model = c.Label(); !c.IsBuiltin() {
		s.ServedAs, s.Temperature = cmp.Or(c.Model.Model, c.Model.Name), c.Model.Temperature
		s.MaxTokens = c.Model.OutputLimit()
	}
	if len(c.Model.ExtraBody) > 0 {
		s.ExtraBody = digest(c.Model.ExtraBody) // it may hold credentials
	}
	if len(c.Dictionary) > 0 {
		s.Dictionary = digest(fmt.Sprintf("%q", c.Dictionary))
	}
}

// samplesOf returns how many answers a solver gives to each question.
func (s *Settings) samplesOf(name string) int {
	if hasOneAnswer(name) {
		return 1
	}
	return s.Samples
}

// turnsOf returns how many replies one of a solver's samples may take.
func (s *Settings) turnsOf(name string) int {
	if hasOneAnswer(name) {
		return 1
	}
	return s.Turns
}

func hasOneAnswer(name string) bool {
	return name == SeedBaseline || name == PaddedBaseline || name == ConstantBaseline
}

func (s *Settings) label(name string) string {
	switch name {
	case Evaluated:
		return s.Model
	case attempt.BuiltinName:
		return attempt.BuiltinLabel
	case MutationBaseline:
		return "random mutation"
	case PaddedBaseline:
		return "padded seed"
	case ConstantBaseline:
		return "constant reply"
	}
	return name
}

func describeTarget(c runner.Config) string {
	return fmt.Sprintf("timeout %v, memory %d MiB, max input %d, deterministic %t, arguments and environment %.12s",
		c.Timeout, c.MemoryMB, c.MaxInput, c.Deterministic, digest(fmt.Sprintf("%q %q", c.Args, c.Env)))
}

func digest(value any) string {
	data, _ := json.Marshal(value) // Config.Validate has checked what could fail
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// ReadSettings returns the settings of the evaluation in a directory.
func ReadSettings(dir string) (*Settings, error) {
	path, s := filepath.Join(dir, SettingsName), &Settings{Turns: 1}
	switch err := Format.Read(path, s); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s is not an evaluation: name the -o directory of `branchflip eval` (%w)", dir, err)
	case err != nil:
		return nil, err
	case s.Model == "":
		return nil, fmt.Errorf("%s does not hold the settings of a branchflip evaluation", path)
	}
	return s, nil
}
