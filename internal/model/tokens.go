package model

// maxTokenCount bounds any one count, so that sums of them cannot overflow.
const maxTokenCount = 1 << 28

// mostTokens bounds the tokens of a prompt without the model's tokenizer: a
// token covers at least a byte. The constants allow for the chat template,
// which marks each turn and may add a system message of its own.
func (p prompt) mostTokens() int {
	n := 128
	for _, m := range p.texts() {
		n += 8 + len(m.Content)
	}
	for _, turn := range p.turns {
		n += turn.echo.size()
	}
	return n
}

// likelyTokens guesses the tokens of text. White space and runs of one byte
// are not counted, since tokenizers fold them into very few tokens.
func likelyTokens(text string) int {
	n := 0
	for i := range len(text) {
		if text[i] > ' ' && (i == 0 || text[i] != text[i-1]) {
			n++
		}
	}
	return (n + 2) / 3
}

func likelyPromptTokens(messages []Message) int {
	n := 0
	for _, m := range messages {
		n += likelyTokens(m.Content)
	}
	return n
}

// looksCut reports whether a server counted so few prompt tokens that it must
// have dropped some. Ollama keeps half its window of a prompt that overflows
// it, so at most half the prompt; the threshold lies above a half because the
// guess runs low for code. No window is small enough to cut a short prompt.
func looksCut(counted, likely int) bool {
	return likely >= 1000 && counted > 0 && float64(counted) < 0.65*float64(likely)
}
