package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/store"
)

// What an accepted harness's directory also holds, so that it can be adopted.
const (
	filesDir    = "files"   // the new and changed files, by their paths below $SRC
	projectDir  = "project" // the OSS-Fuzz project directory, if that changed
	binaryFile  = "fuzzer"  // the binary, if it found a candidate bug
	adoptedMark = "adopted" // see Adoption.Once
)

// rejection is the failure of a check.
type rejection struct {
	reason  Reason
	message string
}

func (r *rejection) Error() string { return r.message }

func reject(reason Reason, format string, args ...any) error {
	return &rejection{reason, fmt.Sprintf(format, args...)}
}

// newVerdict begins a verdict, and removes what an earlier one left in its directory.
func (g *Gate) newVerdict(dir, harness string) (*Verdict, error) {
	dir, err := filepath.Abs(dir)
	for _, name := range []string{VerdictFile, CorpusDir, filesDir, projectDir, binaryFile, crashFile, adoptedMark} {
		if err == nil {
			err = os.RemoveAll(filepath.Join(dir, name))
		}
	}
	r := g.project.Recipe
	return &Verdict{Version: Version, Harness: harness, Dir: dir, Origin: Origin{g.project.Name, r.Project, r.Source, r.Sources, r.Kind() == config.Library}}, err
}

func (v *Verdict) unchecked(check Check, why string) {
	v.Unchecked = append(v.Unchecked, Unchecked{check, why})
}

func (v *Verdict) keepFiles(files map[string][]byte) error {
	for name, data := range files {
		path := filepath.Join(v.Dir, filesDir, name)
		if err := store.WriteBytes(path, data); err != nil {
			return err
		}
		if bytes.HasPrefix(data, []byte("#!")) {
			if err := os.Chmod(path, 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}

// conclude stores the verdict, given how the checks ended. It returns any error but a rejection.
func (v *Verdict) conclude(err error) error {
	if r := new(rejection); errors.As(err, &r) {
		if v.Reason, v.Message = r.reason, r.message; v.Crash != nil {
			v.Crash.Bug = false
		}
	} else if err != nil {
		return err
	} else {
		v.Accepted, v.Message = true, v.acceptanceMessage()
	}
	return store.WriteJSON(filepath.Join(v.Dir, VerdictFile), v)
}

func (v *Verdict) acceptanceMessage() string {
	text := "The harness builds and fuzzes; its coverage could not be measured."
	if v.NewLineCount > 0 {
		text = fmt.Sprintf("The harness covers %d lines of the library that no existing one does.", v.NewLineCount)
	}
	if v.Crash != nil {
		text += fmt.Sprintf(" It found a candidate bug (%s).", v.Crash.Kind)
	}
	return text
}

var notPlain = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// plainName makes a name fit for a file, a target and a shell.
func plainName(name string) string {
	name = strings.Trim(notPlain.ReplaceAllString(name, "_"), "_-")
	if name == "" {
		return "unnamed"
	}
	return name[:min(len(name), 100)]
}

// TargetName returns the name under which the harness's findings are stored, and which Adopt gives it by default.
func (v *Verdict) TargetName() string {
	switch {
	case v.Function != "":
		return "fuzz_" + plainName(strings.ReplaceAll(v.Function, "~", "destroy_"))
	case v.Replaces && v.Origin.Library: // it was made of a test
		return "fuzz_" + plainName(strings.TrimSuffix(filepath.Base(v.Subject), filepath.Ext(v.Subject)))
	case v.Replaces:
		return plainName(v.Harness) + "_new"
	}
	return plainName(v.Harness)
}

// LoadVerdict reads the verdict in a directory.
func LoadVerdict(dir string) (*Verdict, error) {
	v := &Verdict{Dir: dir}
	if err := VerdictFormat.Read(filepath.Join(dir, VerdictFile), v); err != nil {
		return nil, err
	}
	return v, nil
}
