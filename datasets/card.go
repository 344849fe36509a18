package datasets

import (
	_ "embed"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
	"text/template"

	"branchflip/questions"
)

//go:embed card.md.tmpl
var cardText string

var card = template.Must(template.New("card").Funcs(template.FuncMap{
	"splitNames": func() []string { return []string{train, test} },
	"measured": func(targets []TargetManifest) bool {
		return slices.ContainsFunc(targets, func(t TargetManifest) bool { return t.Blind != nil })
	},
	"cell": func(text string) string {
		return strings.NewReplacer("|", `\|`, "\n", " ", "[", `\[`, "`", "\\`").Replace(html.EscapeString(text))
	},
	"reasons": func(dropped map[questions.Reason]int) string {
		var parts []string
		for _, reason := range slices.Sorted(maps.Keys(dropped)) {
			parts = append(parts, fmt.Sprintf("%s %d", reason, dropped[reason]))
		}
		return strings.Join(parts, ", ")
	},
}).Parse(cardText))
