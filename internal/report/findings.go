package report

import (
	"path/filepath"

	"branchflip/internal/campaign"
	"branchflip/internal/findings"
)

// findingResources returns the list of the findings of a campaign, and the evidence for each.
func findingResources(results directory) ([]resource, error) {
	const records = "*/*.json"
	d := results.sub(campaign.FindingsName)
	if err := d.check(records); err != nil {
		return nil, err
	}
	list, err := findings.NewStore(d.path(".")).List("")
	if err != nil {
		return nil, err
	}
	type listed struct {
		*findings.Finding
		Title string `json:"title"`
	}
	all, stamp := []listed{}, d.stamp(records)
	for _, f := range list {
		all = append(all, listed{f, f.Title()})
	}
	return []resource{single("findings", stamp, all), {"finding", stamp, len(all), func(i int) (any, error) {
		f := all[i]
		own := d.sub(f.ID)
		evidence := map[string]any{"finding": f, "input": own.readInput(filepath.Base(f.InputPath()))}
		if log := filepath.Base(f.LogPath()); own.has(log) { // a bare signal leaves none
			evidence["log"] = own.readText(log)
		}
		return evidence, nil
	}}}, nil
}
