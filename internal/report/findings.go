package report

import (
	"cmp"
	"path/filepath"

	"branchflip/internal/findings"
)

// maxDownload is the size of the largest input of a finding that its page holds whole.
const maxDownload = 16 << 20

// findingsReader shows a directory of findings: a project's own, or the copies among some results.
type findingsReader struct{ dir directory }

func (r *findingsReader) resources(w *warnings) ([]resource, error) {
	const records = "*/*.json"
	if err := r.dir.check(records); err != nil {
		return nil, err
	}
	var newer error
	stamp, store := r.dir.stamp(records), findings.NewStore(r.dir.path("."))
	store.Damaged = func(err error) { newer = cmp.Or(newer, w.note(err)) }
	list, err := store.List("")
	if err = cmp.Or(err, newer); err != nil {
		return nil, err
	}
	list = findings.Bugs(list)
	all := findings.WithPaths(list)
	return []resource{single("findings", stamp, all), {"finding", stamp, len(all), func(i int) (any, error) {
		f := list[i]
		own := r.dir.sub(f.ID)
		evidence := map[string]any{"finding": all[i], "input": own.readInput(filepath.Base(f.InputPath()), maxDownload)}
		if log := filepath.Base(f.LogPath()); own.has(log) { // a bare signal leaves none
			evidence["log"] = own.readText(log)
		}
		if f.Options != nil && f.Options.Others["env"]+f.Options.Others["ld_preload"] != "" { // which its command leaves out
			evidence["replay"] = "branchflip replay " + findings.Quote(f.Target) + " " + findings.Quote(f.InputPath())
		}
		excerpts, err := f.Excerpts()
		if evidence["excerpts"] = excerpts; err != nil {
			evidence["warning"] = err.Error()
		}
		evidence["blamed"], _ = f.Location()
		return evidence, nil
	}}}, nil
}
