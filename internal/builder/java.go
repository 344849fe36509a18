package builder

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/jvm"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// The systems that build for the JVM.
const (
	Maven  config.System = "maven"
	Gradle config.System = "gradle"
)

// javaTool builds a project's classes. Its harnesses are compiled apart, so that its own files need not mention Jazzer.
type javaTool struct {
	program, wrapper, pkg string
	output                string // the directory that it writes to in each module
	// arguments make it write each module's classpath to a file named classpathFile.
	arguments func(j *job, forTests bool) ([]string, error)
}

const classpathFile = "branchflip.classpath"

var maven = javaTool{"mvn", "mvnw", "maven", "target", func(_ *job, forTests bool) ([]string, error) {
	scope := map[bool]string{false: "runtime", true: "test"}[forTests]
	return []string{"-B", "compile", jvm.DependencyPlugin + ":build-classpath", "-DincludeScope=" + scope, "-Dmdep.outputFile=target/" + classpathFile}, nil
}}.ecosystem()

var gradle = javaTool{"gradle", "gradlew", "gradle", "build", func(j *job, forTests bool) ([]string, error) {
	script, _ := files.ReadFile("files/classpath.gradle")
	path := filepath.Join(j.output.Work, "classpath.gradle")
	scope := map[bool]string{false: "runtimeClasspath", true: "testRuntimeClasspath"}[forTests]
	return []string{"--no-daemon", "--console=plain", "--init-script", path, "-PbranchflipScope=" + scope, "branchflipClasspath"}, store.WriteBytes(path, script)
}}.ecosystem()

func (t javaTool) ecosystem() ecosystem {
	return ecosystem{
		find: t.find, build: t.build, oneBuild: true,
		// Further down, the name may be that of a package.
		ignore:   []string{".gradle", "/" + t.output, "/*/" + t.output, "/*/*/" + t.output},
		noFuzzer: "No Java file has a static method fuzzerTestOneInput; `branchflip create NAME` writes one.",
	}
}

func (t javaTool) find(_ context.Context, recipe Recipe, _ Variant) (compiler, error) {
	jdk, err := jvm.FindJDK()
	c := compiler{Path: filepath.Join(recipe.Source, t.wrapper), Stamp: "Java " + jdk.Version}
	if recipe.Command != "" {
		c.Path = jdk.Tool("javac")
	} else if err == nil && !store.IsFile(c.Path) {
		c.Path, err = toolchain.Find(t.program, t.pkg)
	}
	return c, err
}

func (t javaTool) build(ctx context.Context, j *job) (fuzzers []Fuzzer, err error) {
	harnesses := j.javaHarnesses()
	if len(harnesses) == 0 {
		return nil, nil
	}
	kit, err := jvm.FindKit(ctx)
	if err != nil {
		return nil, err
	}
	j.read = append(j.read, kit.Files()...)
	env := []string{"JAVA_HOME=" + kit.Home, "LC_ALL=" + jvm.Locale, "OUT=" + j.output.Out}
	if os.Getenv("MAVEN_OPTS")+j.recipe.Env["MAVEN_OPTS"] == "" {
		env = append(env, "MAVEN_OPTS="+jvm.QuickStart)
	}
	argv := []string{"bash", "-ec", j.recipe.Command}
	if j.recipe.Command == "" {
		if argv, err = t.command(j, slices.ContainsFunc(harnesses, JavaHarness.isTest)); err != nil {
			return nil, err
		}
	}
	if err := j.run(ctx, j.output.Source, env, argv...); err != nil {
		return nil, err
	}
	classpath := j.javaClasspath()
	for _, h := range harnesses {
		fuzzer := h.fuzzer(filepath.Join(j.output.Work, "harnesses", h.Class), classpath)
		if i := slices.IndexFunc(fuzzers, func(other Fuzzer) bool { return other.Name == fuzzer.Name }); i >= 0 {
			j.notef("there are two fuzzers named %s; using %s, not %s", fuzzer.Name, fuzzers[i].Class, h.Class)
			continue
		}
		javac := append(kit.Javac(fuzzer.Classpath[0], append(slices.Clone(classpath), kit.API())), "-sourcepath", h.Root, h.Path)
		if err := j.run(ctx, j.output.Source, env, javac...); err != nil {
			return nil, err
		}
		fuzzers = append(fuzzers, fuzzer)
	}
	return fuzzers, nil
}

func (t javaTool) command(j *job, forTests bool) ([]string, error) {
	arguments, err := t.arguments(j, forTests)
	if filepath.Base(j.compiler.Path) == t.wrapper {
		return append([]string{"sh", t.wrapper}, arguments...), err // of the copy
	}
	return append([]string{j.compiler.Path}, arguments...), err
}

// javaClasspath returns the classes of the build's modules, their dependencies, and what a command has left in $OUT.
func (j *job) javaClasspath() (classpath []string) {
	var modules, dependencies []string
	eachFile([]string{j.output.Source, j.output.Out}, true, func(dir, path string, d fs.DirEntry) {
		switch {
		case dir == j.output.Out && strings.HasSuffix(path, ".jar"):
			dependencies = append(dependencies, path)
		case dir == j.output.Out && strings.HasSuffix(path, ".class"):
			modules = append(modules, dir)
		case d.Name() == classpathFile:
			if j.recipe.System == Maven { // which lists only the dependencies
				modules = append(modules, filepath.Join(filepath.Dir(path), "classes"))
			}
			dependencies = append(dependencies, filepath.SplitList(strings.TrimSpace(string(readInside(dir, path))))...)
		}
	})
	for _, entry := range slices.Concat(modules, dependencies) {
		if (store.IsDir(entry) || strings.HasSuffix(entry, ".jar") && store.IsFile(entry)) && !slices.Contains(classpath, entry) &&
			(!j.options.Contained || isInside(j.dir, entry)) {
			classpath = append(classpath, entry)
		}
	}
	return classpath
}

// JavaHarness is a source file with fuzzerTestOneInput.
type JavaHarness struct {
	Path, Class string
	// Root is the directory in which the directories of its package begin.
	Root string
}

var (
	javaEntryPoint = regexp.MustCompile(`(?m)^[^/*"\n]*\bstatic\s+(?:\w+\s+)*void\s+fuzzerTestOneInput\s*\(`)
	javaPackage    = regexp.MustCompile(`(?m)^\s*package\s+([\pL\pN_.]+)\s*;`)
)

// ReadJavaHarness reports whether a file's text is that of a harness.
func ReadJavaHarness(path string, text []byte) (JavaHarness, bool) {
	h := JavaHarness{Path: path, Class: strings.TrimSuffix(filepath.Base(path), ".java"), Root: filepath.Dir(path)}
	if pkg := javaPackage.FindSubmatch(text); pkg != nil {
		h.Class, h.Root = string(pkg[1])+"."+h.Class, strings.TrimSuffix(h.Root, "/"+strings.ReplaceAll(string(pkg[1]), ".", "/"))
	}
	return h, strings.HasSuffix(path, ".java") && javaEntryPoint.Match(text)
}

func (j *job) javaHarnesses() (harnesses []JavaHarness) {
	for _, name := range j.tree.paths() {
		if path := filepath.Join(j.output.Src, name); strings.HasSuffix(name, ".java") {
			if h, found := ReadJavaHarness(path, readInside(j.output.Src, path)); found {
				harnesses = append(harnesses, h)
			}
		}
	}
	return harnesses
}

func (h JavaHarness) isTest() bool { return strings.HasSuffix(h.Root, "/src/test/java") }

// fuzzer describes the harness as it is once it has been compiled into a directory.
func (h JavaHarness) fuzzer(classes string, classpath []string) Fuzzer {
	classpath = append([]string{classes}, classpath...)
	if resources := filepath.Join(h.Root, "..", "resources"); h.isTest() && store.IsDir(resources) {
		classpath = append(classpath, resources)
	}
	return Fuzzer{
		Name: strings.TrimSuffix(filepath.Base(h.Path), ".java"), Path: filepath.Join(classes, strings.ReplaceAll(h.Class, ".", "/")+".class"),
		Harness: h.Path, Runtime: jvm.Name, Class: h.Class, Classpath: classpath,
	}
}
