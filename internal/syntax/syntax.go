// Package syntax has what every reader of tree-sitter's trees needs.
package syntax

import (
	"context"
	"iter"
	"slices"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"
)

// Parse returns the tree of a text. Closing it frees its memory sooner than the collector would.
func Parse(text []byte, grammar *sitter.Language) *sitter.Tree {
	parser := sitter.NewParser()
	defer parser.Close()
	parser.SetLanguage(grammar)
	tree, _ := parser.ParseCtx(context.Background(), nil, text) // without a deadline, it does not fail
	return tree
}

// children yields each child of a node, which may be nil.
// It uses a cursor, since asking for children by their index takes quadratic time.
func children(n *sitter.Node) iter.Seq[*sitter.Node] {
	return func(yield func(*sitter.Node) bool) {
		if n == nil {
			return
		}
		cursor := sitter.NewTreeCursor(n)
		defer cursor.Close()
		for more := cursor.GoToFirstChild(); more && yield(cursor.CurrentNode()); {
			more = cursor.GoToNextSibling()
		}
	}
}

// Parts returns the children of a node, with its keywords and signs but without comments.
func Parts(n *sitter.Node) []*sitter.Node {
	return slices.DeleteFunc(slices.Collect(children(n)), (*sitter.Node).IsExtra)
}

// NamedChildren yields the children of a node that are neither keywords nor signs.
func NamedChildren(n *sitter.Node) iter.Seq[*sitter.Node] {
	return func(yield func(*sitter.Node) bool) {
		for child := range children(n) {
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
