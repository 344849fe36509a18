package rewards

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"branchflip/runner"
)

// The defaults of ServiceOptions.
const (
	DefaultCacheSize  = 1 << 16
	DefaultMaxPending = 1 << 14
)

// ServiceOptions tune a Service. The zero value is useful.
type ServiceOptions struct {
	// Preset is for the requests that name none. If it is empty too, each question has its own.
	Preset Preset
	// Token, if set, is the bearer token that every route but /healthz needs.
	Token string
	// CacheSize is how many results are remembered. Negative means none.
	CacheSize int
	// MaxPending is how many items may wait or run before requests are turned away.
	MaxPending int
	// OnCrash, if set, is told of each run that crashes, from several goroutines at once.
	OnCrash func(target string, input []byte, crash *Crash)
}

// Service scores answers over HTTP.
type Service struct {
	options ServiceOptions
	scorer  *Scorer
	cache   *lru.Cache[cacheKey, Result] // nil if turned off
	recent  *lru.Cache[questionKey, *question]
	metrics *serviceMetrics
	// width is how many items of one request run at once.
	width int

	bodyBytes *semaphore.Weighted
	pending   atomic.Int64
}

type cacheKey [sha256.Size]byte

// NewService returns a service for some targets, which stay the caller's to close.
// If there is only one, all questions go to it, whatever they call theirs.
func NewService(targets []*runner.Target, options ServiceOptions) (_ *Service, err error) {
	if _, err = ParsePreset(string(options.Preset)); err != nil {
		return nil, err
	}
	if options.MaxPending < 0 {
		return nil, errors.New("a reward service needs room for at least one pending item")
	}
	options.MaxPending = cmp.Or(options.MaxPending, DefaultMaxPending)
	s := &Service{options: options, bodyBytes: semaphore.NewWeighted(maxHeldBytes)}
	if s.scorer, err = NewScorer(targets...); err != nil {
		return nil, err
	}
	for _, target := range targets {
		// Enough to keep the workers busy beside a few slow runs, and so few
		// that a large request does not queue all its items ahead of a small one.
		s.width = max(s.width, 3*target.Config().Workers+4)
	}
	if options.CacheSize >= 0 {
		if s.cache, err = lru.New[cacheKey, Result](cmp.Or(options.CacheSize, DefaultCacheSize)); err != nil {
			return nil, err
		}
	}
	if s.recent, err = lru.New[questionKey, *question](recentQuestions); err != nil {
		return nil, err
	}
	s.metrics = newServiceMetrics(s)
	return s, nil
}

// largestKept is the size of the largest ground truth that stays among the recent ones.
const largestKept = 64 << 10

type questionKey struct {
	groundTruth string
	preset      Preset
	detail      detail
}

type question struct {
	*rule
	target *runner.Target
	digest [sha256.Size]byte // of the ground truth
}

func (s *Service) question(groundTruth string, preset Preset, wanted detail) (*question, error) {
	key := questionKey{groundTruth, preset, wanted}
	if q, known := s.recent.Get(key); known {
		return q, nil
	}
	item, err := s.scorer.Item(groundTruth, "")
	if err != nil {
		return nil, err
	}
	q := &question{target: item.Target, digest: sha256.Sum256([]byte(groundTruth))}
	if q.rule, err = ruleFor(item.Truth, item.Target.Coverage(), preset, wanted); err == nil && len(groundTruth) <= largestKept {
		s.recent.Add(key, q)
	}
	return q, err
}

// itemResult is a Result or an error, never both.
type itemResult struct {
	*Result
	*explanation
	Error string `json:"error,omitempty"`
	// Retry marks an error that is not the item's fault.
	Retry bool `json:"retry,omitempty"`
}

// explanation is what /v1/try adds to a Result.
type explanation struct {
	Feedback string  `json:"feedback"`
	Ending   *Ending `json:"ending,omitempty"`
	Operands string  `json:"operands,omitempty"`
}

func (s *Service) scoreItems(ctx context.Context, items []requestItem, preset Preset, explain bool) []itemResult {
	results := make([]itemResult, len(items))
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < len(items) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
			if results[i] = s.scoreItem(ctx, items[i], preset, explain); results[i].Error != "" && ctx.Err() == nil {
				s.metrics.itemErrors.Inc()
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(len(items), s.width) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return results
}

func (s *Service) scoreItem(ctx context.Context, item requestItem, preset Preset, explain bool) (out itemResult) {
	// A ground truth comes from outside, and one item must not end a training run's scorer.
	defer func() {
		if cause := recover(); cause != nil {
			out = itemResult{Error: fmt.Sprintf("internal error: %v", cause)}
		}
	}()
	if item.GroundTruth == nil || item.Response == nil {
		return itemResult{Error: `an item needs the strings "ground_truth" and "response"`}
	}
	wanted := resultOnly
	if explain {
		wanted = withEvidence
	}
	q, err := s.question(*item.GroundTruth, preset, wanted)
	if err != nil {
		return itemResult{Error: err.Error()}
	}
	name := q.target.Config().Name
	input, problem := Extract(*item.Response)
	key, cacheable := s.keyOf(q, input, problem)
	if cacheable && !explain {
		if result, ok := s.cache.Get(key); ok {
			s.metrics.cacheHits.Inc()
			s.metrics.count(name, result)
			return itemResult{Result: &result}
		}
	}
	verdict, err := q.score(ctx, q.target, input, problem)
	if err == nil && explain {
		err = verdict.Explain(ctx, q.target, q.truth)
	}
	if err != nil {
		return itemResult{Error: err.Error(), Retry: true}
	}
	if verdict.Crash != nil && s.options.OnCrash != nil {
		s.options.OnCrash(name, verdict.Input, verdict.Crash)
	}
	result := verdict.Result
	if cacheable && !result.Flaky {
		s.cache.Add(key, result)
	}
	s.metrics.count(name, result)
	if explain {
		return itemResult{Result: &result, explanation: &explanation{verdict.Feedback(), verdict.Ending, verdict.Operands}}
	}
	return itemResult{Result: &result}
}

// keyOf goes by the input, since replies that reason differently often answer alike.
func (s *Service) keyOf(q *question, input []byte, problem error) (key cacheKey, cacheable bool) {
	if s.cache == nil {
		return key, false
	}
	program := new(ProgramError)
	isProgram := errors.As(problem, &program)
	if isProgram {
		input = []byte(program.Source) // which writes the same every time
	} else if problem != nil {
		return key, false
	}
	return sha256.Sum256(fmt.Appendf(nil, "%s %t %s%s", q.preset, isProgram, q.digest[:], input)), true
}
