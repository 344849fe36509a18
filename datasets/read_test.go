package datasets

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/questions"
)

func TestIndexFindsEveryQuestion(t *testing.T) {
	source := newSource(t, "a", numbered("f%d", 600)...) // more than a row group
	for _, format := range []Format{Parquet, JSONL, JSON} {
		dir, _ := export(t, Options{Format: format}, source)
		f, err := os.Open(filepath.Join(dir, "train."+string(format)))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = f.Close() }()
		var ids []string
		index, err := NewIndex(f, func(q *questions.Question) { ids = append(ids, q.ID) })
		if err != nil || len(ids) != 1200 {
			t.Fatalf("%s: %d questions, %v", format, len(ids), err)
		}
		for _, n := range []int{1199, 0, 255, 256, 1023, 1024, 3} {
			q, err := index.Question(f, n)
			if err != nil || q.ID != fmt.Sprint("a", n) || q.ID != ids[n] || len(q.Prompt) != 2 || (q.Witness != nil) != (n%2 == 1) {
				t.Errorf("%s: question %d is %+v, %v", format, n, q, err)
			}
		}
	}
}

func FuzzQuestions(f *testing.F) {
	for _, text := range []string{"PAR1", "PAR1\x00\x00\x00\x00PAR1", "\ufeff[{}]", "[", `{"reward_model":{"ground_truth":"{}"}}`, `{"id":"a"}`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for q, err := range readQuestions(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), "input.file") {
			if err == nil && q == nil || err != nil && !strings.Contains(err.Error(), "input.file") {
				t.Errorf("got %v, %v; want a question, or an error that names the file", q, err)
			}
		}
	})
}
