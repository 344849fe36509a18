package campaign

import "time"

// pacer holds the work of asking (making questions, the built-in solver, running
// answers) to a share of the time, so that the fuzzer keeps its CPU. It counts
// time on the clock, and so does less when the machine is busy.
type pacer struct {
	share float64
	// patience is how many answers without new coverage halve the share. Zero is endless.
	patience, fruitless int
	ready               time.Time
}

const (
	// builtinPatience is the patience with the built-in solver, whose answers cost nothing but time.
	builtinPatience = 500
	// savings is how much idle time may be made up for, as at the start.
	savings = 20 * time.Second
	// mostBackOff keeps a trickle of asks, since the fuzzer keeps opening new code.
	mostBackOff = 16
)

// answered notes the coverage that an answer gained. A lone find after
// many without one does not bring back the full share.
func (p *pacer) answered(gain int) {
	p.fruitless = min(p.fruitless+1, (mostBackOff-1)*p.patience) / (1 + gain)
}

// spend accounts for work that has just ended.
func (p *pacer) spend(now time.Time, work time.Duration) {
	share := p.share / (1 + float64(p.fruitless)/float64(max(p.patience, 1)))
	if earliest := now.Add(-savings); p.ready.Before(earliest) {
		p.ready = earliest
	}
	p.ready = p.ready.Add(time.Duration(float64(work) / share))
}

func (p *pacer) allows(now time.Time) bool { return !now.Before(p.ready) }
