package rewards

import "iter"

// ExtractAll is Extract for a response with many answers. It yields each complete one after the reasoning.
func ExtractAll(response string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		all, _ := blocks(response)
		for _, b := range all {
			if !yield(decode(b.body, b.attributes)) {
				return
			}
		}
	}
}
