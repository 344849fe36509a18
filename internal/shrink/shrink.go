// Package shrink cuts pieces out of an input for as long as it keeps some property.
package shrink

import (
	"context"
	"slices"
)

// The size of a batch of trials.
const (
	batchInputs = 256
	batchBytes  = 8 << 20
)

// A Judge returns the index of the first trial that has the property, or -1.
// It gets many at once, since most lack it and a process may be slow to start.
type Judge func(ctx context.Context, trials [][]byte) (int, error)

// piece is a part of an input to cut out.
type piece struct{ at, size int }

// next returns the piece to try after this one: further on, or else of half the size. Its size is 0 at the end.
func (p piece) next(length int) piece {
	if p.at += p.size; p.at >= length {
		return piece{0, p.size / 2}
	}
	return p
}

// Input cuts out ever smaller pieces, until no single byte can go. With an error,
// which is the context's if that has ended, it returns the smallest input so far.
func Input(ctx context.Context, input []byte, judge Judge) ([]byte, error) {
	next, again := piece{0, (len(input) + 1) / 2}, false
	for len(input) > 0 && (next.size > 0 || again) {
		if next.size == 0 { // one cut can make way for an earlier one
			next, again = piece{0, 1}, false
		}
		var pieces []piece
		var trials [][]byte
		for ; next.size > 0 && len(trials) < batchInputs && len(trials)*len(input) < batchBytes; next = next.next(len(input)) {
			if next.at < len(input) {
				pieces, trials = append(pieces, next), append(trials, slices.Concat(input[:next.at], input[min(next.at+next.size, len(input)):]))
			}
		}
		switch good, err := judge(ctx, trials); {
		case ctx.Err() != nil:
			return input, ctx.Err()
		case err != nil:
			return input, err
		case good >= 0:
			input, next = trials[good], pieces[good]
			again = again || next.size == 1 && next.at > 0
		}
	}
	return input, nil
}
