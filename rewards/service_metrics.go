package rewards

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// serviceMetrics take no label from a request, so their number is bounded.
type serviceMetrics struct {
	registry                         *prometheus.Registry
	requests, answers, scores, flaky *prometheus.CounterVec
	duration                         *prometheus.HistogramVec
	itemErrors, cacheHits            prometheus.Counter
}

func newServiceMetrics(s *Service) *serviceMetrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(prometheus.WrapRegistererWithPrefix("branchflip_", registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "pending_items", Help: "Items of the requests in progress."},
		func() float64 { return float64(s.pending.Load()) })
	if s.cache != nil {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "cache_entries", Help: "Results in the cache."},
			func() float64 { return float64(s.cache.Len()) })
	}
	return &serviceMetrics{
		registry:   registry,
		requests:   counter("requests_total", "Scoring requests.", "code"),
		answers:    counter("answers_total", "Answers that got a score.", "target", "status", "outcome"),
		scores:     counter("score_total", "Sum of the scores.", "target"),
		flaky:      counter("flaky_answers_total", "Answers whose runs disagreed.", "target"),
		itemErrors: counter("item_errors_total", "Items that got an error in place of a score.").WithLabelValues(),
		cacheHits:  counter("cache_hits_total", "Answers that were scored without a run.").WithLabelValues(),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "request_duration_seconds", Help: "Time to answer a scoring request.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, nil),
	}
}

func (m *serviceMetrics) count(target string, r Result) {
	m.answers.WithLabelValues(target, string(r.Status), string(r.Outcome)).Inc()
	m.scores.WithLabelValues(target).Add(r.Score)
	if r.Flaky {
		m.flaky.WithLabelValues(target).Inc()
	}
}

func (m *serviceMetrics) instrument(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, promhttp.InstrumentHandlerDuration(m.duration, next))
}

func (m *serviceMetrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
