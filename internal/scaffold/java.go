package scaffold

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/project"
	"branchflip/internal/store"
)

var java = ecosystem{detect: detectJava, systems: []config.System{builder.Maven, builder.Gradle}, language: "java", extension: ".java", create: createJava}

func detectJava(dir string) (plan, bool) {
	p := plan{Result: Result{Kind: "Maven", Next: createNext}, Build: &builder.Recipe{System: builder.Maven}}
	switch {
	case has(dir, "pom.xml"):
	case has(dir, "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
		p.Kind, p.Build.System = "Gradle", builder.Gradle
	default:
		return plan{}, false
	}
	if builder.HasJavaHarness(dir) {
		p.Next = buildNext
	}
	return p, true
}

// javaText takes the package's line and the name.
const javaText = `%[1]s// A fuzz test. Run it with: branchflip run %[2]s
// Sample inputs in %[2]s_seed_corpus/, beside this file, give the fuzzer a start.
public class %[2]s {
  // This is called over and over with new data. Keep nothing from one call to the next.
  // It may take a com.code_intelligence.jazzer.api.FuzzedDataProvider in place of the bytes.
  public static void fuzzerTestOneInput(byte[] data) throws Exception {
    // Call the code to test here. Catch the exceptions that it documents: any other is a finding.
  }
}
`

var packageDir = regexp.MustCompile(`(?:^|/)src/\w+/java/(.+)$`)

// createJava puts a harness in fuzz/, which is none of the project's source directories, so its own build needs no change.
func createJava(h Harness, recipe builder.Recipe) (Result, error) {
	h.Path = cmp.Or(h.Path, project.ShortPath(filepath.Join(recipe.Source, "fuzz", h.Name+".java")))
	if !className.MatchString(h.Name) || filepath.Base(h.Path) != h.Name+".java" {
		return Result{}, fmt.Errorf("a Java harness is a class in a file of the same name, which %s in %s is not: choose a name such as ParseFuzzer", h.Name, h.Path)
	}
	file, err := h.checkPlace(recipe.Source)
	if err != nil {
		return Result{}, err
	}
	packageLine := ""
	if dir := packageDir.FindStringSubmatch(filepath.Dir(file)); dir != nil {
		packageLine = "package " + strings.ReplaceAll(dir[1], "/", ".") + ";\n\n"
	}
	result := Result{Files: []string{h.Path}, Kind: "Java", Next: h.nextStep(file)}
	return result, store.WriteBytes(h.Path, fmt.Appendf(nil, javaText, packageLine, h.Name))
}
