package report

import (
	"io"
	"strings"

	"branchflip/internal/clip"
)

// How much a page shows of one input and of one text.
const (
	maxInput = 64 << 10
	maxText  = 256 << 10
)

// An input is the start of some bytes, which the page shows as text or as hex.
type input struct {
	Start []byte `json:"b64"`
	Size  int64  `json:"size"`
}

func inputOf(data []byte) *input {
	return &input{append([]byte{}, data[:min(len(data), maxInput)]...), int64(len(data))}
}

// readInput returns nil for a file that cannot be read.
func (d directory) readInput(name string, limit int64) *input {
	f, info, err := d.open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil {
		return nil
	}
	return &input{data, info.Size()}
}

const gap = "\n[... the report leaves out the middle of this long text ...]\n"

// shorten keeps the end of a long text too, because answers and errors are there.
func shorten(text string) string { return clip.Ends(text, maxText, gap) }

// readText returns a file's shortened text, or the reason why it cannot be shown.
func (d directory) readText(name string) string {
	f, info, err := d.open(name)
	if err != nil {
		return "Not shown: " + err.Error()
	}
	defer func() { _ = f.Close() }()
	text := io.LimitReader(f, maxText)
	if info.Size() > maxText {
		text = io.MultiReader(io.LimitReader(f, maxText/2), strings.NewReader(gap), io.NewSectionReader(f, info.Size()-maxText/2, maxText/2))
	}
	data, err := io.ReadAll(text)
	if err != nil {
		return "Not shown: " + err.Error()
	}
	return string(data)
}
