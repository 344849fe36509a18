package evaluation

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"branchflip/internal/truth"
	"branchflip/questions"
	"branchflip/rewards"
)

// Lift compares the model's replies on their own questions with the same replies on
// other questions of the target. A model that ignores the question has none.
type Lift struct {
	Samples int `json:"samples"`
	// Own and Other are mean rewards, and Value is their difference.
	Own   float64 `json:"own_reward"`
	Other float64 `json:"other_reward"`
	Value float64 `json:"value"`
	// OwnInverted and OtherInverted count the replies that inverted the branch.
	OwnInverted   int `json:"own_inverted"`
	OtherInverted int `json:"other_inverted"`
}

// liftSum adds up a Lift, whose means are still sums.
type liftSum Lift

func liftOf(s *Sample) (sum liftSum) {
	if s.Elsewhere == nil {
		return sum
	}
	sum = liftSum{Samples: 1, Own: s.Score, Other: s.Elsewhere.Score}
	if s.Status == rewards.Inverted {
		sum.OwnInverted++
	}
	if s.Elsewhere.Status == rewards.Inverted {
		sum.OtherInverted++
	}
	return sum
}

func (l *liftSum) add(more liftSum) {
	l.Samples, l.Own, l.Other = l.Samples+more.Samples, l.Own+more.Own, l.Other+more.Other
	l.OwnInverted, l.OtherInverted = l.OwnInverted+more.OwnInverted, l.OtherInverted+more.OtherInverted
}

// lift returns nil if no reply was scored on another question.
func (l liftSum) lift() *Lift {
	if l.Samples == 0 {
		return nil
	}
	l.Own, l.Other = l.Own/float64(l.Samples), l.Other/float64(l.Samples)
	l.Value = l.Own - l.Other
	return (*Lift)(&l)
}

func (l *Lift) String() string {
	return fmt.Sprintf("Lift %+.3f: the replies earn %.3f on their own questions (%d of %d invert) and %.3f on others (%d invert).",
		l.Value, l.Own, l.OwnInverted, l.Samples, l.Other, l.OtherInverted)
}

// otherQuestions is a sample of a target's questions.
type otherQuestions []otherQuestion

type otherQuestion struct{ id, groundTruth string }

func (o otherQuestions) with(q *questions.Question) otherQuestions {
	return truth.AddToSample(o, otherQuestion{q.ID, q.GroundTruth}, 1024, func(q otherQuestion) string { return q.id })
}

// scoreElsewhere scores a sample's reply on another question, which is the same on every run.
func (r *run) scoreElsewhere(ctx context.Context, s *Sample) (*rewards.Result, error) {
	others := r.others[s.Target]
	choices, own := len(others), slices.IndexFunc(others, func(other otherQuestion) bool { return other.id == s.ID })
	if own >= 0 {
		choices--
	}
	if choices == 0 {
		return nil, nil
	}
	lot := sha256.Sum256(fmt.Append(nil, s.ID, " ", s.Attempt))
	choice := int(binary.LittleEndian.Uint64(lot[:]) % uint64(choices))
	if own >= 0 && choice >= own {
		choice++
	}
	verdict, err := r.Scorer.Score(ctx, others[choice].groundTruth, s.Response, r.Preset)
	if err != nil {
		return nil, err
	}
	return &verdict.Result, nil
}
