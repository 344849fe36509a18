package builder

// An OSS-Fuzz project for the JVM leaves jars and classes in $OUT, and for each fuzzer a script
// that starts OSS-Fuzz's own Jazzer. The script is only read, for its class and its classpath.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/jvm"
	"branchflip/internal/store"
)

var (
	jazzerClass     = regexp.MustCompile(`(?s)\A#!.*jazzer_driver.*--target_class=["']?([\pL\w.]+)`)
	jazzerClasspath = regexp.MustCompile(`--cp=(\S+)`)
	scriptsOwnDir   = strings.NewReplacer(`"`, "", "'", "", "${this_dir}", ".", "$this_dir", ".")
)

// jazzerFuzzers returns the fuzzers that the scripts in an $OUT start, with their harnesses below a directory.
func (j *job) jazzerFuzzers(out, src string) (fuzzers []Fuzzer) {
	eachFile([]string{out}, false, func(_, path string, d fs.DirEntry) {
		if !d.Type().IsRegular() {
			return
		}
		script, _ := store.ReadPrefix(path, 64<<10)
		class, classpath := jazzerClass.FindSubmatch(script), jazzerClasspath.FindSubmatch(script)
		if class == nil || classpath == nil {
			return
		}
		fuzzer := Fuzzer{Name: d.Name(), Path: path, Runtime: jvm.Name, Class: string(class[1])}
		for _, entry := range filepath.SplitList(scriptsOwnDir.Replace(string(classpath[1]))) {
			if entry = resolved(out, entry); filepath.Base(entry) == "*" {
				eachFile([]string{filepath.Dir(entry)}, false, func(_, jar string, _ fs.DirEntry) { fuzzer.addToClasspath(out, jar) })
			} else {
				fuzzer.addToClasspath(out, entry)
			}
		}
		eachFile([]string{src}, true, func(_, source string, d fs.DirEntry) {
			if fuzzer.Harness == "" && strings.HasSuffix("."+fuzzer.Class+".java", "."+d.Name()) && isInside(src, source) {
				fuzzer.Harness = source
			}
		})
		fuzzers = append(fuzzers, j.withCompanions(fuzzer))
	})
	return fuzzers
}

func (f *Fuzzer) addToClasspath(out, entry string) {
	if isClasspathEntry(entry) && isInside(out, entry) && !slices.Contains(f.Classpath, entry) {
		f.Classpath = append(f.Classpath, entry)
	}
}

// findJavac stands in for findCompiler.
func findJavac(variant Variant) (compiler, error) {
	if variant != LibFuzzer && variant != Coverage {
		return compiler{}, fmt.Errorf("a project for the JVM has no %s build: %w", variant, errors.ErrUnsupported)
	}
	jdk, err := jvm.FindJDK()
	return compiler{Path: jdk.Tool("javac"), Stamp: "Java " + jdk.Version, Sanitizer: "address", Engine: "libfuzzer"}, err
}

// jazzerImage returns the variables that OSS-Fuzz's image for the JVM has. They come after a Dockerfile's, whose downloads are missing.
func (j *job) jazzerImage(ctx context.Context) ([]string, error) {
	kit, err := jvm.FindKit(ctx)
	if err != nil {
		return nil, err
	}
	maven, _ := exec.LookPath("mvn") // not every project needs it
	home := j.aliased(filepath.Join(j.dir, tmpDir))
	j.read = slices.Concat(j.read, kit.Files(), mavenFiles(maven))
	return []string{
		"JAVA_HOME=" + kit.Home, "JVM_LD_LIBRARY_PATH=" + filepath.Join(kit.Home, "lib", "server"), "JAZZER_API_PATH=" + kit.API(), "MVN=" + maven,
		"PATH=" + j.aliased(filepath.Join(j.dir, toolsDir, "bin")) + ":" + filepath.Dir(kit.Tool("java")) + ":" + j.searchPath(),
		"MAVEN_OPTS=" + jvm.QuickStart + " -Duser.home=" + home, "GRADLE_USER_HOME=" + home, // Java does not go by $HOME
	}, nil
}
