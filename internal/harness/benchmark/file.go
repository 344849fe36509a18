// Package benchmark reads and writes OSS-Fuzz-Gen's benchmark files, which list
// the functions of a project that want a harness.
package benchmark

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"branchflip/internal/config"
	"branchflip/internal/ctext"
	"branchflip/internal/store"
)

// ErrLanguage matches the error for a well-formed file about none of C, C++ and Java.
var ErrLanguage = errors.New("unsupported language")

const maxFileMiB = 4

// The languages that a loaded file can have.
const (
	C   = "c"
	CXX = "c++"
)

// A File is one benchmark file. After Load, Language and TargetName are set, and
// every function has a Name and a Signature.
type File struct {
	Functions []Function `yaml:"functions,omitempty"`
	TestFiles []TestFile `yaml:"test_files,omitempty"`
	Language  string     `yaml:"language"`
	Project   string     `yaml:"project"`
	// TargetName is the binary in $OUT that TargetPath becomes.
	TargetName string `yaml:"target_name"`
	// TargetPath is the source of an existing harness, as OSS-Fuzz's container sees
	// it: /src stands for $SRC. A new harness is built in its place.
	TargetPath string `yaml:"target_path"`
}

// A Function wants a harness. Only Name and Signature can be trusted: in published
// files most of the other fields are wrong.
type Function struct {
	// Name is the linker's symbol, or in older files the name as in the source.
	Name       string  `yaml:"name"`
	Params     []Param `yaml:"params"`
	ReturnType string  `yaml:"return_type"`
	Signature  string  `yaml:"signature"`

	// These are for Java, but published files about C have them too.
	Exceptions  any `yaml:"exceptions,omitempty"`
	IsJVMStatic any `yaml:"is_jvm_static,omitempty"`
}

// A Param is one of a function's parameters.
type Param struct {
	Name string `yaml:"name"`
	Type string `yaml:"type"`
}

// A TestFile is a unit test to turn into a harness.
type TestFile struct {
	Path string `yaml:"test_file_path"`
}

// document has every key that a version of the format has had. F is the type of
// an entry under functions.
type document[F any] struct {
	Functions  []F        `yaml:"functions"`
	TestFiles  []TestFile `yaml:"test_files"`
	Language   string     `yaml:"language"`
	Project    string     `yaml:"project"`
	TargetName string     `yaml:"target_name"`
	TargetPath string     `yaml:"target_path"`

	// These steer OSS-Fuzz-Gen's own services.
	IsTestBenchmark    any `yaml:"is_test_benchmark"`
	UseContext         any `yaml:"use_context"`
	UseProjectExamples any `yaml:"use_project_examples"`
	CppifyHeaders      any `yaml:"cppify_headers"`
	Commit             any `yaml:"commit"`
}

// Load reads a benchmark file in any of the format's variants.
func Load(name string) (*File, error) {
	data, err := store.Read(name, maxFileMiB, "a benchmark file")
	if err != nil {
		return nil, err
	}
	return parse(data, name)
}

func parse(data []byte, name string) (*File, error) {
	var doc document[any]
	if err := config.Decode(data, name, &doc); err != nil {
		return nil, err
	}
	f := &File{TestFiles: doc.TestFiles, Language: doc.Language, Project: doc.Project, TargetName: doc.TargetName, TargetPath: doc.TargetPath}
	var err error
	if f.Functions, err = parseFunctions(data, name, doc.Functions); err != nil {
		return nil, err
	}
	if err := f.complete(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

// parseFunctions reads a list of maps or, as in the first version, of signatures.
// Maps are decoded again with their type, so that errors have positions.
func parseFunctions(data []byte, name string, items []any) (functions []Function, _ error) {
	for _, item := range items {
		if signature, ok := item.(string); ok {
			functions = append(functions, Function{Signature: signature})
		}
	}
	if len(functions) == len(items) {
		return functions, nil
	}
	var doc document[Function]
	err := config.Decode(data, name, &doc)
	return doc.Functions, err
}

// plainName matches names that are safe as one element of a path.
var plainName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.+ -]*$`)

// complete fills in what older variants leave out, and checks the result.
func (f *File) complete() error {
	if err := f.completeLanguage(); err != nil {
		return err
	}
	if f.TargetPath == "" {
		return errors.New("target_path is missing: give the source of an existing harness, as in /src/PROJECT/fuzzer.c")
	}
	base := path.Base(f.TargetPath)
	f.TargetName = cmp.Or(f.TargetName, strings.TrimSuffix(base, path.Ext(base)))
	switch {
	case !plainName.MatchString(f.Project):
		return fmt.Errorf("project is %q: give the name of the project's directory in OSS-Fuzz, without slashes", f.Project)
	case len(f.Functions)+len(f.TestFiles) == 0:
		return errors.New("there is nothing under functions or test_files; `branchflip harness bench` writes such lists")
	case slices.Contains(f.TestFiles, TestFile{}):
		return errors.New("an entry of test_files has no test_file_path")
	}
	for i := range f.Functions {
		function := &f.Functions[i]
		function.Exceptions, function.IsJVMStatic = nil, nil
		if f.Language == JVM {
			function.Name = cmp.Or(function.Name, function.Signature)
			if _, ok := function.Method(); !ok {
				return fmt.Errorf("function %d is named %q: name a method as in \"[org.example.Parser].parse(byte[],int)\"", i+1, function.Name)
			}
		}
		function.Name = cmp.Or(function.Name, ctext.ParseSignature(function.Signature, "").Name)
		// Early sets lost some names, as in "void ns::(int)". The file's other functions are of use.
		if function.Name == "" && strings.Contains(function.Signature, "::") {
			function.Name = function.Signature
		}
		if function.Name == "" {
			return fmt.Errorf("function %d has no name, and none is in its signature %q: add `name`", i+1, function.Signature)
		}
		function.Signature = cmp.Or(function.Signature, Demangled(function.Name))
	}
	return nil
}

func (f *File) completeLanguage() error {
	byExtension := map[string]string{".c": C, ".java": JVM, ".py": "python", ".rs": "rust", ".go": "go"}
	switch language := cmp.Or(strings.ToLower(f.Language), byExtension[path.Ext(f.TargetPath)], CXX); language {
	case C, CXX, JVM:
		f.Language = language
	case "cpp":
		f.Language = CXX
	default:
		return fmt.Errorf("%w %q: harnesses are written for c, c++ and jvm", ErrLanguage, language)
	}
	return nil
}

// Write writes the file in the current variant of the format.
func (f *File) Write(w io.Writer) error {
	quoted := yaml.CustomMarshaler(func(text string) ([]byte, error) { return fmt.Appendf(nil, "%q", text), nil })
	return yaml.NewEncoder(w, quoted).Encode(f)
}
