package rewards

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"branchflip/questions"
)

var encoding = regexp.MustCompile(`(?i)^\s*(?:encoding\s*=\s*["']?(\w+)["']?\s*)?$`)

// Extract returns the input in a model's response: the last complete answer
// block after the reasoning, less one leading and one trailing newline and one
// enclosing code fence. The error says why a response has no usable answer.
func Extract(response string) ([]byte, error) {
	all, thinking := blocks(response)
	switch {
	case len(all) == 0 && thinking:
		return nil, errors.New("the reasoning does not end")
	case len(all) == 0:
		return nil, errors.New("there is no complete <answer> block after the reasoning")
	}
	return decode(all[len(all)-1].body, all[len(all)-1].attributes)
}

// A block is the inside of an answer, and of its opening tag.
type block struct{ body, attributes string }

// blocks returns the complete answers after the reasoning, and whether the response ends in reasoning.
func blocks(response string) (all []block, thinking bool) {
	open, openAttributes := -1, ""
	for t, found := nextTag(response, 0); found; t, found = nextTag(response, t.end) {
		switch {
		case t.name == "think" && t.closes:
			all, thinking, open = nil, false, -1
		case t.name == "think":
			thinking = thinking || open < 0
		case thinking:
		case !t.closes:
			open, openAttributes = t.end, t.attributes
		case open >= 0:
			all, open = append(all, block{unfence(trimNewlines(response[open:t.start])), openAttributes}), -1
		}
	}
	return all, thinking
}

func trimNewlines(text string) string {
	if rest, ok := strings.CutPrefix(text, "\r\n"); ok {
		// Only a reply that uses CRLF throughout loses a final CR.
		if inner, ok := strings.CutSuffix(rest, "\r\n"); ok {
			return inner
		}
		return strings.TrimSuffix(rest, "\n")
	}
	return strings.TrimSuffix(strings.TrimPrefix(text, "\n"), "\n")
}

func unfence(text string) string {
	block := strings.TrimSpace(text)
	fence := block[:len(block)-len(strings.TrimLeft(block, "`"))]
	lineEnd := strings.IndexByte(block, '\n')
	if len(fence) < 3 || lineEnd < 0 || !strings.HasSuffix(block[lineEnd:], fence) {
		return text
	}
	if block[lineEnd-1] == '\r' {
		lineEnd--
	}
	return trimNewlines(block[lineEnd : len(block)-len(fence)])
}

func decode(body, attributes string) ([]byte, error) {
	m := encoding.FindStringSubmatch(attributes)
	if m == nil {
		return nil, fmt.Errorf("the answer tag has unknown attributes: %q", attributes)
	}
	var input []byte
	var err error
	switch name := cmp.Or(strings.ToLower(m[1]), "text"); name {
	case "text":
		input = []byte(body)
	case "hex":
		input, err = hex.DecodeString(strings.Join(strings.Fields(body), ""))
	case "base64":
		input, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(body), ""), "="))
	case "python":
		return nil, &ProgramError{body}
	default:
		err = fmt.Errorf("unknown encoding %q: use text, hex, base64 or python", name)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer cannot be decoded: %w", err)
	}
	return input, nil
}

// Format returns a response from which Extract gets exactly the input.
func Format(input []byte) string {
	if questions.IsText(input) {
		return "<answer>\n" + string(input) + "\n</answer>"
	}
	return `<answer encoding="hex">` + hex.EncodeToString(input) + "</answer>"
}
