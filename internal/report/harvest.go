package report

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/store"
	"branchflip/rewards"
)

// mostKept is how many of the inputs that a reply's programs made are shown, and mostAnswers how many of its answers.
const mostKept, mostAnswers = 50, 500

// A keptInput says where the journal has an input that a reply gave the fuzzer.
type keptInput struct {
	at   store.Extent
	gain int
}

// A wideAnswer is an input or a program in a reply to a wide ask, or an input that such a program made.
type wideAnswer struct {
	Input   *input `json:"input,omitempty"`
	Program string `json:"program,omitempty"`
	Problem string `json:"problem,omitempty"`
	Kept    bool   `json:"kept,omitempty"`
	Gain    int    `json:"gain,omitempty"`
	Crash   bool   `json:"crash,omitempty"`
}

// harvestResources returns the list of the replies to wide asks and the page of each, if there are any.
func (c *campaignReader) harvestResources(stamp string) []resource {
	all := c.summary.Harvests()
	if len(all) == 0 {
		return nil
	}
	return []resource{single("replies", stamp, all), {"reply", stamp, len(all), func(i int) (any, error) { return c.harvest(all[i]) }}}
}

func (c *campaignReader) harvest(h campaign.Harvest) (any, error) {
	event, err := readAt[struct{ Reply campaign.Reply }](c.dir, campaign.JournalName, h.At, campaign.Format)
	if err != nil {
		return nil, err
	}
	reply, kind := event.Reply, attempt.Wides[h.Kind]
	page := map[string]any{
		"harvest": h, "model": reply.Model, "gaps": len(reply.Gaps), "truncated": reply.Truncated, "text": shorten(reply.Text), "reasoning": shorten(reply.Reasoning),
	}
	best := slices.SortedStableFunc(slices.Values(c.kept[h.Number]), func(a, b keptInput) int { return cmp.Compare(b.gain, a.gain) })
	kept, err := collectEach(best[:min(len(best), mostAnswers)], func(k keptInput) (campaign.Input, error) {
		event, err := readAt[struct{ Input campaign.Input }](c.dir, campaign.JournalName, k.at, campaign.Format)
		return event.Input, err
	})
	if kind != nil && kind.Sampled {
		page["program"] = shorten(attempt.ProgramIn(reply.Text))
	} else {
		page["answers"], kept = answersIn(reply.Text, kept)
	}
	made := []wideAnswer{}
	for _, in := range kept[:min(len(kept), mostKept)] {
		made = append(made, answerOf(in))
	}
	page["made"] = made
	return page, err
}

func answerOf(kept campaign.Input) wideAnswer {
	return wideAnswer{Input: inputOf(kept.Data), Kept: true, Gain: kept.Gain, Crash: kept.Crash}
}

// answersIn returns a reply's answers with what came of each, and those of the kept inputs that are none of them.
func answersIn(reply string, kept []campaign.Input) (answers []wideAnswer, others []campaign.Input) {
	for data, err := range rewards.ExtractAll(reply) {
		if len(answers) == mostAnswers {
			break
		}
		a := wideAnswer{Input: inputOf(data)}
		if program, ok := errors.AsType[*rewards.ProgramError](err); ok {
			a = wideAnswer{Program: shorten(program.Source)}
		} else if err != nil {
			a = wideAnswer{Problem: err.Error()}
		} else if i := slices.IndexFunc(kept, func(in campaign.Input) bool { return bytes.Equal(in.Data, data) }); i >= 0 {
			a = answerOf(kept[i])
			kept = slices.Delete(kept, i, i+1)
		}
		answers = append(answers, a)
	}
	return answers, kept
}
