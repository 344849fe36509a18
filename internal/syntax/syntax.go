// Package syntax has what every reader of tree-sitter's trees needs.
package syntax

import (
	"iter"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"
)

// Children yields each child of a node, which may be nil, with the name of its field.
// It uses a cursor, since asking for children by their index takes quadratic time.
func Children(n *sitter.Node) iter.Seq2[*sitter.Node, string] {
	return func(yield func(*sitter.Node, string) bool) {
		if n == nil {
			return
		}
		cursor := sitter.NewTreeCursor(n)
		defer cursor.Close()
		for more := cursor.GoToFirstChild(); more && yield(cursor.CurrentNode(), cursor.CurrentFieldName()); {
			more = cursor.GoToNextSibling()
		}
	}
}

// NamedChildren yields the children of a node that are neither keywords nor signs.
func NamedChildren(n *sitter.Node) iter.Seq[*sitter.Node] {
	return func(yield func(*sitter.Node) bool) {
		for child := range Children(n) {
			if child.IsNamed() && !yield(child) {
				return
			}
		}
	}
}

// Kinds is a set of the names that a grammar has for its nodes.
type Kinds map[string]bool

// KindsOf returns the set of some names, which white space separates.
func KindsOf(names string) Kinds {
	kinds := Kinds{}
	for name := range strings.FieldsSeq(names) {
		kinds[name] = true
	}
	return kinds
}
