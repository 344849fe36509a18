package parallel

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
)

func TestMapKeepsTheOrderAndGivesNoPartialResult(t *testing.T) {
	atoi := func(_ context.Context, text string) (int, error) { return strconv.Atoi(text) }
	var told []int
	got, err := Map(t.Context(), 2, []string{"7", "8", "9"}, func(done int) { told = append(told, done) }, atoi)
	if text := fmt.Sprint(got, told, err); text != "[7 8 9] [1 2 3] <nil>" {
		t.Errorf("got %s", text)
	}
	if got, err := Map(t.Context(), 2, []string{"7", "x", "9"}, nil, atoi); got != nil || !errors.Is(err, strconv.ErrSyntax) {
		t.Errorf("got %v, %v", got, err)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if got, err := Map(ended, 2, []string{"7"}, nil, atoi); got != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("after the context's end, got %v, %v", got, err)
	}
}
