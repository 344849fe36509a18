package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"branchflip/internal/covreport"
)

//go:embed assets
var assets embed.FS

// generator marks a page as ours, so that an export may replace it.
const generator = `<meta name="generator" content="branchflip report">`

// A site is what the page knows before it loads anything.
type site struct {
	Name  string  `json:"name"`
	Parts []*part `json:"parts"`
	// Server is set if there is one to ask for changes, and differs after each start, as the numbers of parts may.
	Server string `json:"server,omitempty"`
	// Policy changes with the page's script and style, which a page that outlives an upgrade must then load again.
	Policy string `json:"policy,omitempty"`
	// Exported is when a static site was written.
	Exported time.Time `json:"exported,omitzero"`
}

// joinAssets returns the matching files one after the other. The scripts share one scope.
func joinAssets(pattern string) string {
	var text strings.Builder
	names, _ := fs.Glob(assets, pattern) // neither can fail on embedded files
	for _, name := range names {
		data, _ := assets.ReadFile(name)
		text.Write(data)
	}
	return text.String()
}

func styleAndScript() (style, script string) {
	return joinAssets("assets/*.css"), "\"use strict\";\n" + joinAssets("assets/*.js") + "start();\n"
}

// policy lets the page run its own script, which may load data files, and nothing
// else. Trusted types make the browser refuse any string that is used as markup.
func policy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	style, script := styleAndScript()
	return "default-src 'none'; script-src " + hash(script) + " 'strict-dynamic'; style-src " + hash(style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types data-files"
}

// writePage writes the page with the site, and any data files, in it.
func writePage(w io.Writer, values map[string]any) error {
	// Marshal escapes "<", so no value can end the element.
	data, err := json.Marshal(values)
	if err != nil {
		return err
	}
	style, script := styleAndScript()
	_, err = fmt.Fprintf(w, joinAssets("assets/page.html"), generator, policy(), style, data, script)
	return err
}

// WriteCoverage writes source coverage as one page that needs no other file.
func WriteCoverage(w io.Writer, listing *covreport.Listing) error {
	values, all := map[string]any{"site": site{Name: "coverage", Parts: []*part{{Kind: "coverage", Path: "."}}}}, sourceResources(listing, "")
	for _, res := range append(all, indexOf(all, nil)) {
		for i := range res.count {
			values[dataName(0, res.name, i)], _ = res.get(i) // a listing is in memory
		}
	}
	return writePage(w, values)
}

func dataName(part int, resource string, i int) string {
	return fmt.Sprintf("%s/%d/%s-%d.js", dataDir, part, resource, i)
}
