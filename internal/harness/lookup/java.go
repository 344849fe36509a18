package lookup

import (
	"context"
	"path"
	"slices"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"
	"github.com/smacker/go-tree-sitter/java"

	"branchflip/internal/syntax"
)

// Method returns what the tree says about a method of a Java class. Definition has its overloads with
// as many parameters, and Types the outlines of its class and of the classes of its parameters.
func (t *Tree) Method(ctx context.Context, class, name string, params []string) (f Function) {
	if name == "<init>" {
		name = class[strings.LastIndexAny(class, ".$")+1:]
	}
	for i, typ := range append([]string{class}, params...) {
		file := t.javaFile(typ)
		if file == "" || slices.ContainsFunc(f.Types, func(e Excerpt) bool { return e.File == file }) {
			continue
		}
		text := t.read(file)
		root, err := sitter.ParseCtx(ctx, text, java.GetLanguage())
		if err != nil {
			return f
		}
		var outline []string
		eachJavaDeclaration(root, "", func(n *sitter.Node, indent string) {
			head, body := n.Content(text), n.ChildByFieldName("body")
			if body != nil {
				head = string(text[n.StartByte():body.StartByte()])
			}
			head = strings.Join(strings.Fields(head), " ")
			if !slices.Contains(strings.Fields(head), "private") {
				outline = append(outline, indent+head)
			}
			list, declared := n.ChildByFieldName("parameters"), n.ChildByFieldName("name")
			if i == 0 && list != nil && declared != nil && int(list.NamedChildCount()) == len(params) && declared.Content(text) == name {
				if f.Definition.File == "" {
					f.Definition = Excerpt{File: file, Line: int(n.StartPoint().Row) + 1}
				}
				if comment := n.PrevNamedSibling(); comment != nil && comment.Type() == "block_comment" {
					f.Definition.Text += Clip(comment.Content(text), commentLines) + "\n"
				}
				f.Definition.Text += Clip(n.Content(text), functionLines) + "\n"
			}
		})
		f.Types = append(f.Types, Excerpt{file, 1, Clip(strings.Join(outline, "\n"), classLines)})
	}
	f.Definition.Text = strings.TrimSpace(f.Definition.Text)
	return f
}

// javaFile returns the source of a class, or "".
func (t *Tree) javaFile(class string) string {
	outer, _, _ := strings.Cut(strings.TrimRight(class, "[]."), "$")
	name := path.Join("/", strings.ReplaceAll(outer, ".", "/")+".java")
	if at := slices.IndexFunc(t.java, func(file string) bool { return strings.HasSuffix("/"+file, name) }); at >= 0 {
		return t.java[at]
	}
	return ""
}

// eachJavaDeclaration visits the package, the types, and their constants, constructors and methods.
func eachJavaDeclaration(parent *sitter.Node, indent string, visit func(n *sitter.Node, indent string)) {
	for n := range syntax.NamedChildren(parent) {
		switch n.Type() {
		case "class_declaration", "interface_declaration", "enum_declaration", "record_declaration":
			if visit(n, indent); n.ChildByFieldName("body") != nil {
				eachJavaDeclaration(n.ChildByFieldName("body"), indent+"  ", visit)
			}
		case "enum_body_declarations":
			eachJavaDeclaration(n, indent, visit)
		case "package_declaration", "enum_constant", "constructor_declaration", "method_declaration":
			visit(n, indent)
		}
	}
}
