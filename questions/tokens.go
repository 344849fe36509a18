package questions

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
// know long lower-case words, split capitals finely, and take digits singly.
func estimateTokens(text string) (tokens int) {
	const lower, upper, space, sign, single = 0, 1, 2, 3, 4
	bytesPerToken := [...]int{lower: 5, upper: 3, space: 8, sign: 2, single: 1}
	kindOf := func(c byte) int {
		switch {
		case 'a' <= c && c <= 'z':
			return lower
		case 'A' <= c && c <= 'Z':
			return upper
		case isSpace(c):
			return space
		case isDigit(c) || c >= 0x80:
			return single
		}
		return sign
	}
	for i := 0; i < len(text); {
		kind, start := kindOf(text[i]), i
		for i < len(text) && kindOf(text[i]) == kind {
			i++
		}
		// A lone space or underscore joins the token that follows, unless that is a digit.
		if i == start+1 && (text[start] == ' ' || text[start] == '_') && i < len(text) && kindOf(text[i]) != single {
			continue
		}
		tokens += (i - start + bytesPerToken[kind] - 1) / bytesPerToken[kind]
	}
	return tokens
}
