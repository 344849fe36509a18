package report

import "branchflip/fuzzbench"

// Where FuzzBench keeps the results of trials.
const (
	experimentFolders = "experiment-folders"
	trialResults      = "*-*/trial-*/results"
)

// fuzzbenchReader sums up the trials of an experiment. Each is a campaign of its own.
type fuzzbenchReader struct{ dir directory }

func (*fuzzbenchReader) patterns() []string {
	return []string{experimentFolders + "/" + trialResults, trialResults}
}

func (f *fuzzbenchReader) resources(*warnings) ([]resource, error) {
	statistics := []string{trialResults + "/question-stats-*.json", experimentFolders + "/" + trialResults + "/question-stats-*.json"}
	if err := f.dir.check(statistics...); err != nil {
		return nil, err
	}
	experiment, err := fuzzbench.ReadExperiment(f.dir.path("."))
	return []resource{single("overview", f.dir.stamp(statistics...), experiment)}, err
}
