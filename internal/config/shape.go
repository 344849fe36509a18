package config

import (
	"fmt"

	"github.com/goccy/go-yaml/token"
)

// The parser's cost grows with the square of a mapping's keys, and it stores the path of keys in every value.
const maxDepth, maxValues, maxKeys, maxKeyPath = 64, 200_000, 1000, 1024

// checkShape refuses YAML that would cost too much to parse. It judges by brackets and indentation.
func checkShape(tokens token.Tokens, name string) error {
	type level struct{ column, keys, path int } // within brackets, column is 0
	levels, brackets := []level{{}}, 0
	for i, t := range tokens {
		start, key := t, 0
		if t.Type == token.MappingValueType && i > 0 {
			start, key = tokens[i-1], 1
		}
		switch top := len(levels) - 1; t.Type {
		case token.SequenceStartType, token.MappingStartType:
			levels, brackets = append(levels, level{path: levels[top].path}), brackets+1
		case token.SequenceEndType, token.MappingEndType:
			if brackets > 0 {
				levels, brackets = levels[:top], brackets-1
			}
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			column := max(start.Position.Column, 1)
			for ; brackets == 0 && levels[top].column > column; top-- {
				levels = levels[:top]
			}
			if brackets == 0 && levels[top].column < column {
				levels, top = append(levels, level{column: column}), top+1
			}
			levels[top].keys += key
			levels[top].path = max(levels[top].path, levels[top-1].path+len(start.Value))
		}
		var limit string
		switch top := levels[len(levels)-1]; {
		case len(levels) > maxDepth+1:
			limit = fmt.Sprintf("%d levels of nesting", maxDepth)
		case top.keys > maxKeys:
			limit = fmt.Sprintf("%d keys in one mapping", maxKeys)
		case top.path > maxKeyPath:
			limit = fmt.Sprintf("%d bytes for a key with the keys above it", maxKeyPath)
		case i > 3*maxValues: // a key, a colon and a value
			limit = fmt.Sprintf("%d values", maxValues)
		default:
			continue
		}
		return fmt.Errorf("%s:%d:%d: this exceeds the limit of %s", name, start.Position.Line, start.Position.Column, limit)
	}
	return nil
}
