package engines

import (
	"context"
	"path/filepath"

	"branchflip/internal/store"
	"branchflip/questions"
)

// directory stands in for a fuzzer. It finds nothing, and keeps what it is offered as files.
type directory struct {
	out     string
	seeds   []questions.Seed
	offered map[string]bool
}

// OpenDirectory returns an engine that does not fuzz. Its only entries are the seeds,
// or else an empty input, and the seeds that it is offered become files in out.
func OpenDirectory(out string, seeds []questions.Seed) Engine {
	if len(seeds) == 0 {
		seeds = []questions.Seed{questions.NewSeed("the empty input", nil)}
	}
	return &directory{out: out, seeds: seeds, offered: map[string]bool{}}
}

func (d *directory) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (d *directory) Poll() (entries []Entry, _ error) {
	for _, seed := range d.seeds {
		entries = append(entries, Entry{Kind: Initial, seed: &seed})
	}
	d.seeds = nil
	return entries, nil
}

func (d *directory) Offer(seed []byte) error {
	path := filepath.Join(d.out, store.InputName(seed))
	if d.offered[path] = true; store.Exists(path) {
		return nil
	}
	return store.WriteBytes(path, seed)
}

// OfferCrash holds the input back, since it would stop the fuzzer that gets the corpus.
func (d *directory) OfferCrash([]byte) error { return nil }

func (d *directory) Stats() Stats { return Stats{Offered: len(d.offered)} }

func (d *directory) Close() {}
