package gen

// Plain harnesses need no model. They are for C and C++ functions that take a buffer and its size, or a string.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"branchflip/internal/ctext"
	"branchflip/internal/harness"
	"branchflip/internal/harness/benchmark"
	"branchflip/internal/harness/lookup"
	"branchflip/internal/store"
)

// plainDir is the directory of their verdicts, in a work directory.
const plainDir = "plain"

func (r Round) writePlain(ctx context.Context, gate *harness.Gate, h *Harvest) error {
	dirOf := func(f benchmark.Function) string {
		return filepath.Join(r.Dir, plainDir, fmt.Sprintf("%.60s-%.4x", f.Name, sha256.Sum256([]byte(f.Signature))))
	}
	file, _, err := gate.Benchmark(ctx, "", r.Functions, func(f benchmark.Function) bool {
		return plainArguments(f) != "" && !store.Exists(filepath.Join(dirOf(f), harness.VerdictFile))
	})
	if err != nil {
		return err
	}
	fuzzer, err := gate.Fuzzer(file)
	if err != nil {
		return err
	}
	tree, err := harness.OpenSources(ctx, gate.Base())
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(r.Selection.Jobs)
	for _, f := range file.Functions {
		h.Tried = append(h.Tried, f.Signature)
		checks.Go(func() error {
			if r.isOver() {
				return errTimeUp
			}
			known, g := tree.Function(ctx, f.SourceName(), f.Signature), &background{tree: tree, harness: strings.TrimPrefix(fuzzer.Harness, gate.Base().Src+"/")}
			g.describe(known)
			code := plainHarness(f, known, g.include, languageOf(g.harness))
			v, err := gate.Check(ctx, harness.Candidate{Code: []byte(code), Replaces: fuzzer.Name, Function: &f, Subject: f.Signature, Dir: dirOf(f)})
			if err == nil {
				var a Attempt
				a.note(v)
				r.Selection.Notify.Notef("%s, a plain harness: %s", f.SourceName(), a.Outcome())
			}
			return err
		})
	}
	return checks.Wait()
}

var (
	qualifiers = strings.NewReplacer("const", "", " ", "", "std::", "")
	bytesType  = regexp.MustCompile(`^(?:(?:un)?(?:signed)?char|u?int8_t|void)\*$`)
	lengthType = regexp.MustCompile(`^(?:unsigned)?(?:int|long)*$|^u?int(?:32|64)_t$`)
	lengthName = regexp.MustCompile(`(?i)len|size|bytes|count|^n$|^sz$`)
	// A string of these kinds is no data, and a harness would read or write whatever it names.
	placeName = regexp.MustCompile(`(?i)file|path|dir|command|cmd|url|host|format|fmt`)
)

// plainArguments returns the arguments with which a plain harness calls a function, or "" if it cannot.
// They are made of size, and of text, which is a copy of the input with a zero byte after it.
func plainArguments(f benchmark.Function) string {
	if len(f.Params) == 0 || len(f.Params) > 2 || f.ReturnType == "" || placeName.MatchString(f.Params[0].Name) {
		return ""
	}
	first, last := f.Params[0], f.Params[len(f.Params)-1]
	typ, length := qualifiers.Replace(first.Type), qualifiers.Replace(last.Type)
	switch {
	case len(f.Params) == 1 && typ == "char*":
		return "text"
	case len(f.Params) == 1 && (typ == "string_view" || typ == "string" || typ == "string&" && strings.Contains(first.Type, "const")):
		return "std::string(text, size)"
	case !bytesType.MatchString(typ) || length != "size_t" && (!lengthType.MatchString(length) || !lengthName.MatchString(last.Name)):
		return ""
	case strings.Contains(first.Type, "const"):
		return "(" + first.Type + ")data, size" // with nothing after it, so that reading on is seen
	case typ != "void*":
		return "(" + first.Type + ")text, size"
	}
	return ""
}

// plainHarness returns a harness that calls a function once, and releases its result if the header tells how.
func plainHarness(f benchmark.Function, known lookup.Function, include, language string) string {
	arguments, callee := plainArguments(f), f.SourceName()
	var body []string
	if class, name := ctext.SplitName(callee); known.Member {
		body, callee = append(body, class+" object;"), "object."+name
	}
	call := callee + "(" + arguments + ");"
	if release := releaserOf(f.ReturnType, known); release != "" {
		result := f.ReturnType
		if language != "C" {
			result = "auto "
		} else if !strings.HasSuffix(result, "*") {
			result += " "
		}
		body = append(body, result+"result = "+call, "if (result) "+release+"(result);")
	} else {
		body = append(body, call)
	}
	if strings.Contains(arguments, "text") {
		body = append([]string{"char *text = (char *)calloc(size + 1, 1);", "memcpy(text, data, size);"}, append(body, "free(text);")...)
	}
	return "#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n\n" + include + "\n\n#ifdef __cplusplus\nextern \"C\"\n#endif\n" +
		"int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\n  " + strings.Join(body, "\n  ") + "\n  return 0;\n}\n"
}

// releaserOf returns the function that releases a result, or "". What a method returns is taken to be its object's.
func releaserOf(result string, known lookup.Function) string {
	switch {
	case known.Member || strings.Contains(result, "const"):
		return ""
	case bytesType.MatchString(qualifiers.Replace(result)):
		return "free"
	}
	for _, prototype := range known.Lifecycle {
		if s := ctext.ParseSignature(prototype, ""); len(s.Params) == 1 && lookup.Releases(s.Name) {
			if typ, _ := ctext.SplitParam(s.Params[0]); qualifiers.Replace(typ) == qualifiers.Replace(result) {
				return s.Name
			}
		}
	}
	return ""
}
