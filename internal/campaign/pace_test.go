package campaign

import (
	"testing"
	"time"
)

func TestPacerKeepsItsShare(t *testing.T) {
	for _, test := range []struct {
		patience, gain int
		want           float64
	}{{100, 1, 0.3}, {100, 0, 0.3 / mostBackOff}, {0, 0, 0.3}} {
		const step, span = 10 * time.Millisecond, 3 * time.Hour
		p, start, worked := pacer{share: 0.3, patience: test.patience}, time.Now(), time.Duration(0)
		for now := start; now.Sub(start) < span; now = now.Add(step) {
			if p.allows(now) {
				p.answered(test.gain)
				p.spend(now, step)
				worked += step
			}
		}
		if got := float64(worked) / float64(span); got < test.want*0.95 || got > test.want*1.1 {
			t.Errorf("%+v: took a share of %.4f", test, got)
		}
	}
}
