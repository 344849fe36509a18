package datasets

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"math/bits"

	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

//go:embed bundle/reward.py bundle/train_trl.py bundle/train_verl.sh
var bundle embed.FS

// writeBundle writes what a trainer needs besides the rows.
func (e *exporter) writeBundle() error {
	for name, mode := range map[string]fs.FileMode{"reward.py": 0o666, "train_trl.py": 0o666, "train_verl.sh": 0o777} {
		text, err := bundle.ReadFile("bundle/" + name)
		if err != nil {
			return err
		}
		if err := e.stage.createText(name, mode, string(text)); err != nil {
			return err
		}
	}
	if err := e.stage.createText("dataset.env", 0o666, launchSettings(e.manifest)); err != nil {
		return err
	}
	return e.stage.create("preflight.json", 0o666, e.writePreflight)
}

// launchSettings fits verl's sizes to the data: it drops prompts that are too
// long, and a last batch that is not full.
func launchSettings(m *Manifest) string {
	const step, largestBatch = 256, 128
	longest, testFile := 0, ""
	for _, split := range m.Splits {
		longest = max(longest, split.MaxPromptTokens)
	}
	if split := m.Splits[test]; split != nil {
		testFile = split.File
	}
	// An eighth is for the chat template and for tokenizers that beat the estimate.
	length := (longest + longest/8 + step) / step * step
	batch := min(largestBatch, 1<<(bits.Len(uint(m.Splits[train].Rows))-1))
	return fmt.Sprintf("# Read by train_verl.sh.\nDATASET_VERSION=%d\nDATASET_TRAIN=%s\nDATASET_TEST=%s\nDATASET_PROMPT_LENGTH=%d\nDATASET_BATCH=%d\n",
		Version, m.Splits[train].File, testFile, length, batch)
}

// check is an answer whose status is known.
type check struct {
	Target      string         `json:"target"`
	Answer      string         `json:"answer"`
	GroundTruth string         `json:"ground_truth"`
	Response    string         `json:"response"`
	Status      rewards.Status `json:"status"`
}

// writePreflight takes a question of each target, one with a witness if there is any.
func (e *exporter) writePreflight(w io.Writer) error {
	var checks []check
	for _, source := range e.sources {
		var chosen *questions.Question
		for q, err := range source.Questions {
			if err != nil {
				return err
			}
			if chosen == nil || q.Witness != nil {
				if chosen = q; q.Witness != nil {
					break
				}
			}
		}
		if chosen == nil {
			continue
		}
		add := func(answer, response string, status rewards.Status) {
			checks = append(checks, check{source.Target.Name, answer, chosen.GroundTruth, response, status})
		}
		if chosen.Witness != nil {
			add("witness", rewards.Format(chosen.Witness), rewards.Inverted)
		}
		add("seed", rewards.Format(chosen.Seed), rewards.Copied)
		add("empty reply", "", rewards.Malformed)
	}
	return store.EncodeLine(w, map[string]any{"version": Version, "checks": checks})
}
