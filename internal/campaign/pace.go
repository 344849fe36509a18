package campaign

import "time"

// pacer holds the work of asking (making questions, the built-in solver, running
// answers) to a share of the time, so that the fuzzer keeps its CPU. It counts
// time on the clock, and so does less when the machine is busy.
type pacer struct {
	share float64
	// patience is the work without new coverage that halves the share. Zero is endless.
	patience time.Duration
	drought  time.Duration
	ready    time.Time
}

const (
	// savings is how much idle time may be made up for, as at the start.
	savings = 20 * time.Second
	// mostBackOff keeps a trickle of asks, since the fuzzer keeps opening new code.
	mostBackOff = 16
)

// spend accounts for work that has just ended, and the coverage that it gained.
func (p *pacer) spend(now time.Time, work time.Duration, gain int) {
	if p.drought += work; gain > 0 {
		// Lone finds in a long drought do not bring back the full share.
		p.drought /= time.Duration(1 + gain)
	}
	share := p.share
	if p.patience > 0 {
		p.drought = min(p.drought, (mostBackOff-1)*p.patience)
		share /= 1 + float64(p.drought)/float64(p.patience)
	}
	if earliest := now.Add(-savings); p.ready.Before(earliest) {
		p.ready = earliest
	}
	p.ready = p.ready.Add(time.Duration(float64(work) / share))
}

func (p *pacer) allows(now time.Time) bool { return !now.Before(p.ready) }
