package findings

import "strings"

// FreedBy returns the frames that freed the memory in question, if the report says.
func (r *Report) FreedBy() []Frame {
	_, rest, _ := strings.Cut(r.Log, "\nfreed by thread ")
	return firstStack(rest)
}
