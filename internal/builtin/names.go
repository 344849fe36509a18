package builtin

import (
	"regexp"
	"strings"
)

// signs has the usual names of punctuation in lexers and parsers.
var signs = func() map[string][]string {
	table := map[string][]string{}
	for line := range strings.Lines(`+ plus add uplus unp
- minus sub subtract neg negate uminus unm dash hyphen
* star mul mult multiply times asterisk
/ slash div divide
// idiv
% percent mod rem remainder modulo
** exp pow power
^ caret xor bxor bitxor pow
& amp ampersand band bitand
| pipe bar bor bitor
~ tilde bnot bitnot
! bang not lnot exclamation
&& and land andand
|| or lor oror concat
.. concat range
... dots ellipsis
<< shl lshift alshift shiftleft
>> shr rshift arshift sar basr shiftright
>>> rshift urshift blsr
< lt less langle
> gt greater rangle
<= le lte leq
>= ge gte geq
== eq equal equals
!= ne neq noteq
=== seq
!== sneq nseq
= assign equalsign equals
++ inc increment
-- dec decrement
-> arrow ptr
? question
: colon
:: dbcolon scope
; semi semicolon
, comma
. dot period
( lp lparen
) rp rparen
[ lbracket lsquare
] rbracket rsquare
{ lbrace lcurly
} rbrace rcurly
# hash pound
@ at
$ dollar
\ backslash
" dquote doublequote quote
' squote singlequote quote
_ underscore
1.5 float real double flt
1 int integer number num
"a" string str text
'a' string str text
[] array list
{} object map table
true boolean bool
NaN nan
Infinity inf infinite infinity`) {
		fields := strings.Fields(line)
		for _, name := range fields[1:] {
			table[name] = append(table[name], fields[0])
		}
	}
	return table
}()

var namePart = regexp.MustCompile(`[A-Z]+[a-z]*\d*|[a-z]+\d*`)

// splitName returns the words of a name in snake or camel case, in lower case.
func splitName(name string) []string {
	parts := namePart.FindAllString(name, -1)
	for i, part := range parts {
		parts[i] = strings.ToLower(part)
	}
	return parts
}

// isConstantName accepts TK_PLUS, OP_Add, kWhile and EOF, but not a variable's name.
func isConstantName(name string) bool {
	return len(name) > 2 && (isUpper(name[0]) || name[0] == 'k' && isUpper(name[1]))
}

var tokenName = regexp.MustCompile(`(?i)(?:^|_)(?:t|tt|tk|tok|token|kw|keyword|asc|ch|char|atom|op|opr|cmd|tag|type)_`)

// isTokenName accepts the names that lexers and interpreters give to what they read.
func isTokenName(name string) bool { return tokenName.MatchString(name) }

// guess returns what an input might say to mean a constant: "while" for
// TOKEN_WHILE, "+=" for TOK_ADD_EQ, "toString" for ATOM_TO_STRING.
func guess(name string) (words []clue) {
	parts := splitName(name)
	n := len(parts)
	if n == 0 {
		return nil
	}
	last, weight := parts[n-1], 0.5
	if isTokenName(name) {
		weight = 1
	}
	if n > 2 {
		for _, sign := range signs[parts[n-2]] {
			if last == "eq" || last == "assign" {
				words, weight = append(words, clue{text: sign + "=", weight: weight}), weight/5
			}
		}
		words = append(words, clue{text: parts[n-2] + strings.ToUpper(last[:1]) + last[1:], weight: weight / 5})
	}
	wordWeight := weight
	for _, sign := range signs[last] {
		words, wordWeight = append(words, clue{text: sign, weight: weight}), weight/2
	}
	return append(words, clue{text: last, weight: wordWeight, anyCase: true})
}

func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isUpper(c&^0x20) || c == '_' || c >= 0x80 }
