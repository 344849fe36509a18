package questions

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	sitter "github.com/smacker/go-tree-sitter"
	"github.com/smacker/go-tree-sitter/c"
	"github.com/smacker/go-tree-sitter/cpp"
	"github.com/smacker/go-tree-sitter/csharp"
	"github.com/smacker/go-tree-sitter/java"
	"github.com/smacker/go-tree-sitter/rust"

	"branchflip/internal/ctext"
	"branchflip/internal/syntax"
)

// A language is what slices have to know about the sources of one kind.
type language struct {
	fence   string
	grammar *sitter.Language
	// mask is ctext.Mask for the language.
	mask func(text []byte) []byte

	// preprocessed is for C and C++. Their macros stand for syntax, so each function is parsed by itself, and
	// definitions are found by scanning. The guesses at what no input can steer are made for them alone.
	preprocessed bool

	// The rest is for the others, whose files are parsed whole.

	// plainly rewrites what the grammar would not look into, and keeps its length. It may be nil.
	plainly *strings.Replacer
	// functions are the kinds of node that have counters of their own.
	functions syntax.Kinds
	// blocks hold statements, controls have arms or a body, clauses are parts of controls, and cases start with a label.
	blocks, controls, clauses, cases syntax.Kinds
	// constant matches the start of a constant's definition in masked code, and local a variable
	// that does not follow a plain type name. Their groups are the names.
	constant, local *regexp.Regexp
}

// languages are by the extension of their files. Any other is C++.
var languages = map[string]*language{
	".c":   {fence: "c", grammar: c.GetLanguage(), mask: ctext.Mask, preprocessed: true},
	".cpp": {fence: "cpp", grammar: cpp.GetLanguage(), mask: ctext.Mask, preprocessed: true},
	".rs": {
		fence: "rust", grammar: rust.GetLanguage(),
		mask:      masker(`\b[bc]?r###".*?"###`, `\b[bc]?r##".*?"##`, `\b[bc]?r#".*?"#`, `\b[bc]?r".*?"`, `"(?:\\.|[^"\\])*"`),
		plainly:   strings.NewReplacer("fuzz_target!", "fuzz_target "),
		functions: syntax.KindsOf(functionNodes),
		blocks:    syntax.KindsOf("block match_block"),
		controls:  syntax.KindsOf("if_expression match_expression while_expression loop_expression for_expression"),
		clauses:   syntax.KindsOf("else_clause"),
		cases:     syntax.KindsOf("match_arm"),
		constant:  regexp.MustCompile(`(?m)^[ \t]*(?:pub\S*\s+)?(?:const|static)\s+(\w+)\s*:`),
		local:     regexp.MustCompile(`\b([a-z_]\w*)\s*:[^:]|\((?:&|ref |mut )*([a-z_]\w*)\)\s*=[^=]|\bfor\s+&?(\w+)\s+in\b`),
	},
	".java": {
		fence: "java", grammar: java.GetLanguage(),
		mask:      masker(`"""(?:\\.|[^\\])*?"""`, quoted),
		functions: syntax.KindsOf("lambda_expression class_body"),
		blocks:    syntax.KindsOf("block constructor_body switch_block"),
		controls: syntax.KindsOf(`if_statement switch_expression while_statement do_statement for_statement enhanced_for_statement
			try_statement try_with_resources_statement synchronized_statement`),
		clauses:  syntax.KindsOf("catch_clause finally_clause"),
		cases:    syntax.KindsOf("switch_block_statement_group switch_rule"),
		constant: regexp.MustCompile(`\b(?:static\s+final|final\s+static)\s[^=;(){}]*?(\w+)\s*=`),
		local:    afterCompoundType,
	},
	".cs": {
		fence: "csharp", grammar: csharp.GetLanguage(),
		mask:      masker(`"""".*?""""`, `""".*?"""`, `@\$?"(?:""|[^"])*"`, quoted),
		functions: syntax.KindsOf("lambda_expression anonymous_method_expression local_function_statement"),
		blocks:    syntax.KindsOf("block switch_body"),
		controls: syntax.KindsOf(`if_statement switch_statement while_statement do_statement for_statement foreach_statement
			try_statement using_statement lock_statement fixed_statement`),
		clauses:  syntax.KindsOf("catch_clause finally_clause"),
		cases:    syntax.KindsOf("switch_section"),
		constant: regexp.MustCompile(`\b(?:const|static\s+readonly|static\s+ReadOnlySpan<\w+>)\s[^=;(){}]*?(\w+)\s*=`),
		local:    afterCompoundType,
	},
}

const quoted = `"(?:\\.|[^"\\\n])*"`

var afterCompoundType = regexp.MustCompile(`\w(?:\[\]|[>?])+\s+(\w+)\s*[=;,):]|\b(\w+)\s+in\b`)

func languageOf(file string) *language {
	if l := languages[path.Ext(file)]; l != nil {
		return l
	}
	return languages[".cpp"]
}

// masker returns the mask of a language that has C's comments and characters, and some kinds of string.
func masker(stringLiterals ...string) func([]byte) []byte {
	hidden := regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|'(?:\\.[^'\n]{0,8}|[^'\\\n])'|` + strings.Join(stringLiterals, "|"))
	return func(text []byte) []byte {
		code := bytes.Clone(text)
		for _, m := range hidden.FindAllIndex(text, -1) {
			part, with := code[m[0]:m[1]], byte(' ')
			if part[0] != '/' {
				part, with = part[bytes.IndexAny(part, `"'`)+1:bytes.LastIndexAny(part, `"'`)], '?'
			}
			for i := range part {
				if part[i] != '\n' {
					part[i] = with
				}
			}
		}
		return code
	}
}
