package hosted

import (
	sitter "github.com/smacker/go-tree-sitter"
	"github.com/smacker/go-tree-sitter/csharp"
	"github.com/smacker/go-tree-sitter/java"

	"branchflip/internal/syntax"
)

// A dialect is a language's grammar, and how its compiler turns conditions into jumps.
type dialect struct {
	grammar *sitter.Language
	// functions are the kinds of node that become functions, with their names where they have no field for one.
	functions map[string]string
	// flags are the kinds of expression that a jump tests by their value alone.
	flags syntax.Kinds
	// opaque are the kinds of node whose jumps are too many or too unsure to be told.
	opaque syntax.Kinds
	// copied are the kinds of node whose code is repeated. A map has the jumps of all copies as one, if it could tell them.
	copied syntax.Kinds
	// jumpsForValues reports that even a comparison whose value is stored is made by a jump.
	jumpsForValues bool
}

const lambda = "<lambda>"

// dialects are by the extension of their files. Their compilers are javac and Roslyn.
var dialects = map[string]*dialect{
	".java": {
		grammar: java.GetLanguage(),
		functions: map[string]string{
			"method_declaration": "", "constructor_declaration": "<init>", "compact_constructor_declaration": "<init>", "lambda_expression": lambda,
		},
		flags:          syntax.KindsOf("identifier field_access method_invocation array_access instanceof_expression"),
		opaque:         syntax.KindsOf("assert_statement record_pattern guard"),
		copied:         syntax.KindsOf("finally_clause"),
		jumpsForValues: true,
	},
	".cs": {
		grammar: csharp.GetLanguage(),
		functions: map[string]string{
			"method_declaration": "", "local_function_statement": "", "constructor_declaration": "", "operator_declaration": "",
			"conversion_operator_declaration": "", "accessor_declaration": "", "property_declaration": "", "indexer_declaration": "",
			"lambda_expression": lambda, "anonymous_method_expression": lambda,
		},
		flags:  syntax.KindsOf("identifier member_access_expression invocation_expression element_access_expression await_expression"),
		opaque: syntax.KindsOf("conditional_access_expression is_pattern_expression query_expression switch_expression"),
	},
}
