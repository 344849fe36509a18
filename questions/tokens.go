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

// The kinds of byte.
const lowerByte, upperByte, spaceByte, signByte, singleByte = 0, 1, 2, 3, 4

var byteKinds = func() (kinds [256]uint8) {
	for i := range kinds {
		switch c := byte(i); {
		case 'a' <= c && c <= 'z':
			kinds[i] = lowerByte
		case 'A' <= c && c <= 'Z':
			kinds[i] = upperByte
		case ctext.IsSpace(c):
			kinds[i] = spaceByte
		case ctext.IsDigit(c) || c >= 0x80:
			kinds[i] = singleByte
		default:
			kinds[i] = signByte
		}
	}
	return kinds
}()

// estimateTokens charges each run of one kind of byte by its length. Tokenizers
// know long lower-case words, split capitals finely, and take digits singly. The
// rates are set for a small vocabulary, SmolLM2's; larger ones need fewer tokens.
func estimateTokens(text string) (tokens int) {
	log2BytesPerToken := [...]uint8{lowerByte: 2, upperByte: 1, spaceByte: 2, signByte: 1, singleByte: 0}
	for i := 0; i < len(text); {
		kind, start := byteKinds[text[i]], i
		for i < len(text) && byteKinds[text[i]] == kind {
			i++
		}
		// A lone space joins the token that follows, unless that is a digit.
		if i == start+1 && text[start] == ' ' && i < len(text) && byteKinds[text[i]] != singleByte {
			continue
		}
		tokens += 1 + (i-start-1)>>log2BytesPerToken[kind]
	}
	return tokens
}
