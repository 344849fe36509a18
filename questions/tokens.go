package questions

import "branchflip/internal/ctext"

// EstimateTokens returns how many tokens a chat model reads for some messages.
// It needs no tokenizer, and errs on the high side for source code.
func EstimateTokens(messages []Message) int {
	const perMessage, perPrompt = 5, 8
	tokens := perPrompt
	for _, m := range messages {
		tokens += perMessage + estimateTokens(m.Content)
	}
	return tokens
}

// estimateTokens charges each run of one kind of byte by its length. Tokenizers
// know long lower-case words, split capitals finely, and take digits singly. The
// rates are set for a small vocabulary, SmolLM2's; larger ones need fewer tokens.
func estimateTokens(text string) (tokens int) {
	const lower, upper, space, sign, single = 0, 1, 2, 3, 4
	bytesPerToken := [...]int{lower: 4, upper: 2, space: 4, sign: 2, single: 1}
	kindOf := func(c byte) int {
		switch {
		case 'a' <= c && c <= 'z':
			return lower
		case 'A' <= c && c <= 'Z':
			return upper
		case ctext.IsSpace(c):
			return space
		case ctext.IsDigit(c) || c >= 0x80:
			return single
		}
		return sign
	}
	for i := 0; i < len(text); {
		kind, start := kindOf(text[i]), i
		for i < len(text) && kindOf(text[i]) == kind {
			i++
		}
		// A lone space joins the token that follows, unless that is a digit.
		if i == start+1 && text[start] == ' ' && i < len(text) && kindOf(text[i]) != single {
			continue
		}
		tokens += (i - start + bytesPerToken[kind] - 1) / bytesPerToken[kind]
	}
	return tokens
}
