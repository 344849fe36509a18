package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"

	"branchflip/internal/store"
)

// Decode reads YAML into a struct with yaml tags. Keys match in any letter case,
// a single value stands for a list of one, and a number for a duration in
// seconds. Errors give the position, and the nearest key to a mistyped one.
//
// The parser is goccy's, but not the decoder. That of go-yaml 1.19 refuses all three of those
// spellings, and misreads others without an error: the arguments [1.10, 0755] become "1.1" and
// "493", 1.5 becomes the integer 1, and a key that is a number empties its whole struct.
// Guarding against these takes a walk by type that is as long as this one.
func Decode(data []byte, name string, into any) error {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	tokens := lexer.Tokenize(store.Text(data))
	if err := checkShape(tokens, name); err != nil {
		return err
	}
	file, err := parser.Parse(tokens, 0)
	if syntax := yaml.Error(nil); errors.As(err, &syntax) && syntax.GetToken() != nil {
		at := syntax.GetToken().Position
		return fmt.Errorf("%s:%d:%d: %s; check the YAML's indentation and quotes", name, at.Line, at.Column, syntax.GetMessage())
	} else if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	d := decoder{name: name, anchors: map[string]ast.Node{}}
	for _, document := range file.Docs {
		if document.Body == nil {
			continue
		}
		for _, node := range ast.Filter(ast.AnchorType, document.Body) {
			anchor := node.(*ast.AnchorNode)
			d.anchors[anchor.Name.String()] = anchor.Value
		}
		if err := d.decode(document.Body, reflect.ValueOf(into).Elem(), 0); err != nil {
			return err
		}
	}
	return nil
}

type decoder struct {
	name    string
	anchors map[string]ast.Node
	values  int
}

func (d *decoder) errorAt(node ast.Node, format string, args ...any) error {
	at := node.GetToken().Position
	return fmt.Errorf("%s:%d:%d: %s", d.name, at.Line, at.Column, fmt.Sprintf(format, args...))
}

func (d *decoder) decode(node ast.Node, v reflect.Value, depth int) error {
	if node == nil {
		return nil
	}
	if d.values++; depth > maxDepth || d.values > maxValues {
		return d.errorAt(node, "the file nests more than %d deep or has more than %d values", maxDepth, maxValues)
	}
	switch n := node.(type) {
	case *ast.NullNode:
		return nil
	case *ast.AnchorNode:
		return d.decode(n.Value, v, depth+1)
	case *ast.TagNode:
		return d.decode(n.Value, v, depth+1)
	case *ast.AliasNode:
		if anchored, ok := d.anchors[n.Value.String()]; ok {
			return d.decode(anchored, v, depth+1)
		}
		return d.errorAt(node, "there is no anchor &%s", n.Value)
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(node, v.Elem(), depth)
	case reflect.Interface:
		return d.decodeAny(node, v, depth)
	case reflect.Struct, reflect.Map:
		return d.decodeMapping(node, v, depth)
	case reflect.Slice:
		items := []ast.Node{node}
		if list, ok := node.(*ast.SequenceNode); ok {
			items = list.Values
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := d.decode(item, v.Index(i), depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return d.decodeScalar(node, v)
}

func (d *decoder) decodeAny(node ast.Node, v reflect.Value, depth int) error {
	var value reflect.Value
	switch n := node.(type) {
	case ast.ScalarNode:
		v.Set(reflect.ValueOf(n.GetValue()))
		return nil
	case *ast.SequenceNode:
		value = reflect.ValueOf(new([]any)).Elem()
	default:
		value = reflect.ValueOf(new(map[string]any)).Elem()
	}
	err := d.decode(node, value, depth)
	v.Set(value)
	return err
}

func (d *decoder) decodeMapping(node ast.Node, v reflect.Value, depth int) error {
	mapping, ok := node.(ast.MapNode)
	if !ok {
		return d.errorAt(node, "expected keys with values here, as in \"key: value\"")
	}
	if v.Kind() == reflect.Map && v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	seen := map[string]bool{}
	for pairs := mapping.MapRange(); pairs.Next(); {
		key := pairs.Key().GetToken().Value
		var err error
		switch {
		case pairs.Key().IsMergeKey():
			err = d.decode(pairs.Value(), v, depth+1)
		case v.Kind() == reflect.Map:
			item := reflect.New(v.Type().Elem()).Elem()
			err = d.decode(pairs.Value(), item, depth+1)
			v.SetMapIndex(reflect.ValueOf(key), item)
		case strings.HasPrefix(key, "x-"): // a home for anchors
		default:
			fields, canonical := fieldsOf(v), strings.ReplaceAll(strings.ToLower(key), "-", "_")
			if !fields[canonical].IsValid() {
				return d.errorAt(pairs.Key(), "unknown key %q; did you mean %q?", key, Nearest(canonical, slices.Sorted(maps.Keys(fields))))
			}
			if seen[canonical] {
				return d.errorAt(pairs.Key(), "the key %q is given twice; remove one", canonical)
			}
			seen[canonical], err = true, d.decode(pairs.Value(), fields[canonical], depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = value
		}
	}
	return fields
}

func (d *decoder) decodeScalar(node ast.Node, v reflect.Value) error {
	scalar, ok := node.(ast.ScalarNode)
	if !ok {
		return d.errorAt(node, "expected a single value here, not a list or keys")
	}
	text := node.GetToken().Value
	if literal, ok := scalar.(*ast.LiteralNode); ok {
		text = literal.Value.Value
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	isNumber := err == nil && number > -1e15 && number < 1e15
	switch _, isDuration := v.Interface().(time.Duration); {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case isDuration:
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if isNumber && number < 1e9 {
			duration, err = time.Duration(number*float64(time.Second)), nil
		}
		if err != nil || duration < 0 {
			return d.errorAt(node, "%q is not a duration, such as 2s or 500ms", text)
		}
		v.SetInt(int64(duration))
	case v.Kind() == reflect.Bool:
		value, ok := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(text)]
		if !ok {
			return d.errorAt(node, "%q is not true or false", text)
		}
		v.SetBool(value)
	case v.CanFloat() && isNumber:
		v.SetFloat(number)
	case v.CanInt() && isNumber && number == float64(int64(number)):
		v.SetInt(int64(number))
	default:
		return d.errorAt(node, "%q is not a number of the kind that belongs here", text)
	}
	return nil
}

// Nearest returns the choice that the fewest edits turn a word into.
func Nearest(word string, choices []string) string {
	word = word[:min(len(word), 100)]
	return slices.MinFunc(choices, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(word, a), levenshtein.ComputeDistance(word, b))
	})
}
