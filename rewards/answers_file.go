package rewards

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"branchflip/internal/store"
)

// Answer is a model's whole reply to a question.
type Answer struct {
	ID       string  `json:"id"`
	Response *string `json:"response"`
}

// answerLine may be a sample of an evaluation, which has an error if the server gave no reply.
type answerLine struct {
	Answer
	Error any `json:"error"`
}

// ReadAnswers yields the answers in a JSON Lines file. name is for error messages.
func ReadAnswers(r io.Reader, name string) iter.Seq2[*Answer, error] {
	lines := store.Records(r, name, nil, func(a *answerLine) error {
		if a.ID == "" || a.Response == nil {
			return errors.New(`an answer needs the strings "id" and "response"`)
		} else if problem, _ := a.Error.(string); problem != "" && *a.Response == "" {
			return fmt.Errorf("the request got no reply, so there is nothing to score (%.200s): ask again, or remove the line", problem)
		}
		return nil
	})
	return func(yield func(*Answer, error) bool) {
		for line, err := range lines {
			if err != nil {
				yield(nil, err)
			} else if !yield(&line.Answer, nil) {
				return
			}
		}
	}
}
