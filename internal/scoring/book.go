// Package scoring has the jobs that score answers for a user: those in a file, and those sent to the reward service.
package scoring

import (
	"context"
	"fmt"
	"io"

	"branchflip/internal/project"
	"branchflip/internal/truth"
	"branchflip/questions"
	"branchflip/rewards"
)

// Book is a file of questions, with the targets that score them.
type Book struct {
	name   string
	items  map[string]rewards.Item // by id, and without a response
	scorer *rewards.Scorer         // nil if there is no question
}

// OpenBook reads questions, and starts those of the selected targets that they
// are about. name is the file's, for errors. The caller must Close the book.
func OpenBook(ctx context.Context, selection *project.Selection, r io.Reader, name string) (*Book, error) {
	selected, err := selection.All()
	if err != nil {
		return nil, err
	}
	book, names := &Book{name: name, items: map[string]rewards.Item{}}, project.TargetNames(selected)
	var needed []project.Target
	place, routes := map[int]int{}, map[string]int{} // among needed: of a selected target, and of a question's
	for q, err := range questions.Read(r, name) {
		if err != nil {
			return nil, err
		}
		t, err := questions.ParseTruth(q.GroundTruth)
		if err != nil {
			return nil, fmt.Errorf("%s: question %s: %w", name, q.ID, err)
		}
		i, err := truth.Route(q.ID, t.Target, names)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if _, known := place[i]; !known {
			place[i], needed = len(needed), append(needed, selected[i])
		}
		book.items[q.ID], routes[q.ID] = rewards.Item{Truth: t}, place[i]
	}
	if len(needed) == 0 {
		return book, nil
	}
	if book.scorer, err = selection.OpenScorer(ctx, needed); err != nil {
		return nil, err
	}
	targets := book.scorer.Targets()
	for id, item := range book.items {
		book.items[id] = rewards.Item{Target: targets[routes[id]], Truth: item.Truth}
	}
	return book, nil
}

func (b *Book) item(id, response string) (rewards.Item, error) {
	item, known := b.items[id]
	if !known {
		return item, fmt.Errorf("%s has no question with the id %q: pass the questions that were answered", b.name, id)
	}
	item.Response = response
	return item, nil
}

// Explain scores one response to the question with an id, and explains the verdict.
func (b *Book) Explain(ctx context.Context, id, response string, preset rewards.Preset) (*rewards.Verdict, error) {
	item, err := b.item(id, response)
	if err != nil {
		return nil, err
	}
	v, err := rewards.Score(ctx, item.Target, item.Truth, response, preset)
	if err != nil {
		return nil, err
	}
	return v, v.Explain(ctx, item.Target, item.Truth)
}

// WriteResults scores a file of answers, and writes the results in its order.
func (b *Book) WriteResults(ctx context.Context, answers io.Reader, name string, preset rewards.Preset, w io.Writer, see func(rewards.Result)) error {
	items := func(yield func(rewards.Item, error) bool) {
		for answer, err := range rewards.ReadAnswers(answers, name) {
			var item rewards.Item
			if err == nil {
				item, err = b.item(answer.ID, *answer.Response)
			}
			if !yield(item, err) {
				return
			}
		}
	}
	goroutines := 1
	for _, item := range b.items {
		goroutines = max(goroutines, item.Target.Capacity())
	}
	return rewards.WriteResults(ctx, items, preset, goroutines, w, see)
}

// Close closes the book's targets.
func (b *Book) Close() {
	if b.scorer != nil {
		b.scorer.Close()
	}
}
