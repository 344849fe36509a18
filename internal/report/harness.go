package report

import (
	"path"

	"branchflip/internal/harness"
	"branchflip/internal/harness/gen"
)

// harnessReader shows a harness experiment, with a data file for each sample.
type harnessReader struct{ dir directory }

func (h *harnessReader) resources(w *warnings) ([]resource, error) {
	records := []string{gen.SettingsFile, "output-*/result.json"}
	if err := h.dir.check(records...); err != nil {
		return nil, err
	}
	stamp := h.dir.stamp(records...)
	experiment, err := gen.Load(h.dir.path("."), w.note)
	if err != nil {
		return nil, err
	}
	type function struct {
		gen.Result
		// Best has the number of the attempt that stands for each sample.
		Best []int `json:"best"`
	}
	functions := []function{}
	var samples []gen.Sample
	for _, result := range experiment.Results {
		f := function{result, []int{}}
		for _, sample := range result.Samples {
			f.Best, samples = append(f.Best, sample.Best().Number), append(samples, sample)
		}
		functions = append(functions, f)
	}
	return []resource{
		single("overview", stamp, map[string]any{"settings": experiment.Settings, "functions": functions}),
		{"sample", stamp, len(samples), func(i int) (any, error) { return h.evidence(samples[i]) }},
	}, nil
}

// evidence returns the text of each file that a sample names, by its path, and
// the gate's verdict on each harness, by the harness's path.
func (h *harnessReader) evidence(sample gen.Sample) (_ any, err error) {
	var w warnings
	texts, verdicts := map[string]string{}, map[string]*harness.Verdict{}
	for _, a := range sample.Attempts {
		for _, name := range append([]string{a.Prompt, a.Reply, a.Harness}, a.Logs...) {
			if name != "" {
				texts[name] = h.dir.readText(name)
			}
		}
		if a.Harness != "" {
			if verdicts[a.Harness], err = readOptional[harness.Verdict](h.dir.sub(path.Dir(a.Harness)), harness.VerdictFile, harness.VerdictFormat, &w); err != nil {
				return nil, err
			}
		}
	}
	return map[string]any{"texts": texts, "verdicts": verdicts, "warnings": w}, nil
}
