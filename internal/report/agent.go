package report

import (
	"errors"
	"io/fs"
	"path"

	"branchflip/internal/harness/agent"
	"branchflip/internal/store"
)

// agentReader shows the run of a coding agent, with a data file for each round.
type agentReader struct{ dir directory }

func (a *agentReader) resources(*warnings) ([]resource, error) {
	if err := a.dir.check(agent.RecordFile); err != nil {
		return nil, err
	}
	stamp := a.dir.stamp(agent.RecordFile)
	record, err := agent.Load(a.dir.path("."))
	if err != nil {
		return nil, err
	}
	return []resource{
		single("overview", stamp, record),
		{"round", stamp, len(record.Rounds), func(i int) (any, error) { return a.evidence(record.Rounds[i]) }},
	}, nil
}

// evidence returns a round's prompt and transcript, and the text of its logs and of the files that it left, by name.
func (a *agentReader) evidence(round agent.Round) (any, error) {
	var w warnings
	own, transcript := a.dir.sub(round.Dir), []agent.Entry{}
	err := follow(own, agent.TranscriptFile, nil, new(tail), &w, func(entry *agent.Entry, _ store.Extent) error {
		entry.Text = shorten(entry.Text)
		transcript = append(transcript, *entry)
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files, logs := map[string]string{}, map[string]string{}
	for _, change := range round.Changes {
		if change.Kind != agent.Deleted {
			files[change.Path] = own.readText(path.Join("files", change.Path))
		}
	}
	for _, name := range own.glob("*.log") {
		logs[name] = own.readText(name)
	}
	for _, verdict := range round.Verdicts {
		for _, name := range verdict.Logs {
			logs[path.Join(verdict.Harness, name)] = a.dir.sub(verdict.Evidence).readText(name)
		}
	}
	return map[string]any{"prompt": own.readText("prompt.md"), "transcript": transcript, "files": files, "logs": logs, "warnings": w}, nil
}
