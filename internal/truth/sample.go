package truth

import (
	"slices"
	"strings"
)

// AddToSample keeps the size questions with the least ids, sorted. Ids are hashes, so that is
// a fair sample, and it is the same whatever the order in which the questions come.
func AddToSample[Q any](sample []Q, question Q, size int, id func(Q) string) []Q {
	at, _ := slices.BinarySearchFunc(sample, id(question), func(other Q, wanted string) int { return strings.Compare(id(other), wanted) })
	return slices.Insert(sample, at, question)[:min(len(sample)+1, size)]
}
