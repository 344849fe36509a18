package fuzzbench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/campaign"
	"branchflip/internal/store"
)

const maxCount = 1 << 40 // so that sums cannot overflow

// statsFormat is a campaign's, but R1-Fuzz's own files have no version.
var statsFormat = &store.Format{Name: "a trial's statistics", Version: campaign.Version, Optional: true}

// Counts are the question statistics of a trial, under R1-Fuzz's names.
type Counts struct {
	Asked      int64 `json:"asked_cnt"`      // asks
	Answered   int64 `json:"answered_cnt"`   // questions solved
	DupAsked   int64 `json:"dup_asked_cnt"`  // asks after a question's first
	Reanswered int64 `json:"reanswered_cnt"` // questions solved, but not at the first ask
}

// Questions returns how many different questions were asked.
func (c Counts) Questions() int64 { return c.Asked - c.DupAsked }

// Trial has the last statistics that a trial uploaded.
type Trial struct {
	ID       int `json:"id"`
	Snapshot int `json:"snapshot"` // the NN of question-stats-NN.json
	Counts
}

// Summary describes the trials of one fuzzer on one benchmark.
type Summary struct {
	Benchmark string  `json:"benchmark"`
	Fuzzer    string  `json:"fuzzer"`
	Trials    []Trial `json:"trials"`
	// Missing lists the trials without statistics or whose model never replied, which count in no figure.
	Missing        []int   `json:"missing_trials"`
	Total          Counts  `json:"total"`
	MedianAnswered float64 `json:"median_answered"`
}

// Experiment summarises an experiment's question statistics.
type Experiment struct {
	Version    int       `json:"version"`
	Benchmarks []Summary `json:"benchmarks"`
	Warnings   []string  `json:"warnings,omitempty"`
}

var (
	trialName = regexp.MustCompile(`^trial-(\d{1,9})$`)
	statsName = regexp.MustCompile(`^question-stats-(\d{1,9})\.json$`)
)

// ReadExperiment reads EXPERIMENT_FILESTORE/EXPERIMENT, or its experiment-folders.
// It leaves out other fuzzers than ours unless they have such statistics too.
func ReadExperiment(dir string) (*Experiment, error) {
	if store.IsDir(filepath.Join(dir, "experiment-folders")) {
		dir = filepath.Join(dir, "experiment-folders")
	}
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("experiment %s: %w; name a local copy of EXPERIMENT_FILESTORE/EXPERIMENT", dir, errors.Unwrap(err))
	}
	e := &Experiment{Version: 1}
	for _, folder := range folders {
		// A benchmark's name may have hyphens, but not a fuzzer's.
		cut := strings.LastIndexByte(folder.Name(), '-')
		if cut < 0 {
			continue
		}
		s := Summary{Benchmark: folder.Name()[:cut], Fuzzer: folder.Name()[cut+1:], Trials: []Trial{}, Missing: []int{}}
		e.readTrials(filepath.Join(dir, folder.Name()), &s)
		if len(s.Trials) > 0 || s.Fuzzer == Fuzzer || s.Fuzzer == branchFuzzer {
			e.Benchmarks = append(e.Benchmarks, s)
		}
	}
	if len(e.Benchmarks) == 0 {
		return nil, fmt.Errorf("%s has no BENCHMARK-%s/trial-N/ folder: name the directory that holds experiment-folders/", dir, Fuzzer)
	}
	return e, nil
}

func (e *Experiment) readTrials(dir string, s *Summary) {
	var answered []int64
	for _, folder := range e.numbered(dir, trialName) {
		trial, ok := e.readTrial(filepath.Join(folder.path, "results"))
		if !ok {
			s.Missing = append(s.Missing, folder.number)
			continue
		}
		trial.ID = folder.number
		s.Trials, answered = append(s.Trials, trial), append(answered, trial.Answered)
		s.Total.Asked += trial.Asked
		s.Total.Answered += trial.Answered
		s.Total.DupAsked += trial.DupAsked
		s.Total.Reanswered += trial.Reanswered
	}
	if n := len(answered); n > 0 {
		slices.Sort(answered)
		s.MedianAnswered = float64(answered[(n-1)/2]+answered[n/2]) / 2
	}
}

// readTrial uses the newest file that can be read, since the counts are running totals.
func (e *Experiment) readTrial(results string) (Trial, bool) {
	for _, file := range slices.Backward(e.numbered(results, statsName)) {
		stats, err := readStats(file.path)
		if err == nil {
			if stats.ModelError != "" {
				e.Warnings = append(e.Warnings, fmt.Sprintf("%s: the model was failing: %s", file.path, stats.ModelError))
			}
			// A model that never replied has not solved zero questions: it was not measured.
			return Trial{Snapshot: file.number, Counts: stats.Counts}, stats.ModelError == "" || stats.Asked > 0 || stats.Asks.Total().Requests > 0
		}
		e.Warnings = append(e.Warnings, fmt.Sprintf("%s is skipped: %v", file.path, err))
	}
	return Trial{}, false
}

type numberedPath struct {
	number int
	path   string
}

// numbered lists the entries whose names match, in the order of the number in them.
func (e *Experiment) numbered(dir string, pattern *regexp.Regexp) (list []numberedPath) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrPermission) { // the runners are root
		e.Warnings = append(e.Warnings, err.Error())
	}
	for _, entry := range entries {
		if match := pattern.FindStringSubmatch(entry.Name()); match != nil {
			number, _ := strconv.Atoi(match[1])
			list = append(list, numberedPath{number, filepath.Join(dir, entry.Name())})
		}
	}
	slices.SortStableFunc(list, func(a, b numberedPath) int { return cmp.Compare(a.number, b.number) })
	return list
}

type trialStats struct {
	Counts
	Asks       campaign.Yields `json:"asks"`
	ModelError string          `json:"model_error"`
}

func readStats(path string) (trialStats, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return trialStats{}, errors.New("it is not a file")
	}
	data, err := store.Read(path, 16, statsFormat.Name)
	if err != nil {
		return trialStats{}, cmp.Or(errors.Unwrap(err), err)
	}
	return parseStats(data)
}

func parseStats(data []byte) (trialStats, error) {
	c := trialStats{Counts: Counts{-1, -1, -1, -1}}
	switch err := statsFormat.Decode([]byte(store.Text(data)), &c); {
	case err != nil:
		return trialStats{}, err
	case min(c.Asked, c.Answered, c.DupAsked, c.Reanswered) < 0:
		return trialStats{}, errors.New("it lacks one of asked_cnt, answered_cnt, dup_asked_cnt and reanswered_cnt")
	case c.Asked > maxCount || c.DupAsked > c.Asked || c.Answered > c.Asked || c.Reanswered > c.Answered:
		return trialStats{}, errors.New("its counts contradict each other")
	}
	return c, nil
}
