package builder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/user"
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
	program, pkg string
	wrapper      string // the project's own script, which is preferred
	output       string // the directory that it writes to in each module
	// arguments make it write each module's classpath to a file named classpathFile.
	arguments func(j *job, forTests bool) ([]string, error)
}

const classpathFile = "branchflip.classpath"

var (
	maven  = javaTool{program: "mvn", pkg: "maven", output: "target", arguments: mavenArguments}.ecosystem()
	gradle = javaTool{program: "gradle", wrapper: "gradlew", pkg: "gradle", output: "build", arguments: gradleArguments}.ecosystem()
)

func mavenArguments(j *job, forTests bool) ([]string, error) {
	scope := "runtime"
	if forTests {
		scope = "test"
	}
	arguments := []string{"-B", "compile", jvm.DependencyPlugin + ":build-classpath", "-DincludeScope=" + scope, "-Dmdep.outputFile=target/" + classpathFile}
	if j.options.Contained {
		// It has what the user's own builds have fetched, from whichever mirror, but not their settings and passwords.
		j.read = slices.Concat(j.read, mavenFiles(j.compiler.Path), []string{mavenRepository()})
		arguments = append(arguments, "--offline", "--settings", filepath.Join(j.output.Work, "settings.xml"),
			"-Dmaven.repo.local="+mavenRepository(), "-Daether.enhancedLocalRepository.trackingFilename=untracked")
		return arguments, store.WriteBytes(filepath.Join(j.output.Work, "settings.xml"), []byte("<settings/>"))
	}
	return arguments, nil
}

// mavenFiles lists what a contained Maven reads of its installation.
func mavenFiles(program string) []string {
	if program == "" {
		return nil
	}
	home := filepath.Dir(filepath.Dir(resolved("", program)))
	return []string{"/etc/maven", filepath.Join(home, "bin"), filepath.Join(home, "boot"), filepath.Join(home, "conf"), filepath.Join(home, "lib")}
}

// mavenRepository returns where Maven keeps its downloads. Java does not go by $HOME.
func mavenRepository() string {
	home := os.Getenv("HOME")
	if account, err := user.Current(); err == nil {
		home = account.HomeDir
	}
	return resolved("/", filepath.Join(home, ".m2", "repository"))
}

func gradleArguments(j *job, forTests bool) ([]string, error) {
	if j.options.Contained && !j.options.NoSandbox {
		return nil, errors.New("this build has a model's code, so it is contained, and Gradle cannot work without sockets: " +
			"read the harness and move it among your own sources, or pass --no-sandbox")
	}
	scope := "runtimeClasspath"
	if forTests {
		scope = "testRuntimeClasspath"
	}
	script, _ := files.ReadFile("files/classpath.gradle")
	path := filepath.Join(j.output.Work, "classpath.gradle")
	return []string{"--no-daemon", "--console=plain", "--init-script", path, "-PbranchflipScope=" + scope, "branchflipClasspath"}, store.WriteBytes(path, script)
}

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
	} else if err == nil && (t.wrapper == "" || !store.IsFile(c.Path)) {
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
	if j.options.Contained || os.Getenv("MAVEN_OPTS")+j.recipe.Env["MAVEN_OPTS"] == "" {
		env = append(env, "MAVEN_OPTS="+jvm.QuickStart)
	}
	argv := []string{"bash", "-ec", j.recipe.Command}
	if j.recipe.Command == "" {
		if argv, err = t.command(j, slices.ContainsFunc(harnesses, javaHarness.isTest)); err != nil {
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
		trusted := !j.options.Contained || j.options.NoSandbox || isInside(j.dir, entry) || isInside(mavenRepository(), entry)
		if trusted && isClasspathEntry(entry) && !slices.Contains(classpath, entry) {
			classpath = append(classpath, entry)
		}
	}
	return classpath
}

func isClasspathEntry(path string) bool {
	return store.IsDir(path) || strings.HasSuffix(path, ".jar") && store.IsFile(path)
}

func classFile(dir, class string) string {
	return filepath.Join(dir, strings.ReplaceAll(class, ".", "/")+".class")
}

// javaHarness is a source file with fuzzerTestOneInput.
type javaHarness struct {
	Path, Class string
	// Root is the directory in which the directories of its package begin.
	Root string
}

var (
	javaEntryPoint = regexp.MustCompile(`(?m)^[^/*"\n]*\bstatic\s+(?:\w+\s+)*void\s+fuzzerTestOneInput\s*\(`)
	javaPackage    = regexp.MustCompile(`(?m)^\s*package\s+([\pL\pN_.]+)\s*;`)
)

// readJavaHarness reports whether a file's text is that of a harness.
func readJavaHarness(path string, text []byte) (javaHarness, bool) {
	h := javaHarness{Path: path, Class: strings.TrimSuffix(filepath.Base(path), ".java"), Root: filepath.Dir(path)}
	if pkg := javaPackage.FindSubmatch(text); pkg != nil {
		h.Class, h.Root = string(pkg[1])+"."+h.Class, strings.TrimSuffix(h.Root, "/"+strings.ReplaceAll(string(pkg[1]), ".", "/"))
	}
	return h, strings.HasSuffix(path, ".java") && javaEntryPoint.Match(text)
}

func (j *job) javaHarnesses() (harnesses []javaHarness) {
	for _, name := range j.tree.paths() {
		if path := filepath.Join(j.output.Src, name); strings.HasSuffix(name, ".java") {
			if h, found := readJavaHarness(path, readInside(j.output.Src, path)); found {
				harnesses = append(harnesses, h)
			}
		}
	}
	return harnesses
}

// HasJavaHarness reports whether some sources have a harness in Java.
func HasJavaHarness(source string) (found bool) {
	eachFile([]string{source}, true, func(dir, path string, _ fs.DirEntry) {
		if !found && strings.HasSuffix(path, ".java") {
			_, found = readJavaHarness(path, readInside(dir, path))
		}
	})
	return found
}

func (h javaHarness) isTest() bool { return strings.HasSuffix(h.Root, "/src/test/java") }

// fuzzer describes the harness as it is once it has been compiled into a directory.
func (h javaHarness) fuzzer(classes string, classpath []string) Fuzzer {
	classpath = append([]string{classes}, classpath...)
	if resources := filepath.Join(h.Root, "..", "resources"); h.isTest() && store.IsDir(resources) {
		classpath = append(classpath, resources)
	}
	return Fuzzer{
		Name: strings.TrimSuffix(filepath.Base(h.Path), ".java"), Path: classFile(classes, h.Class),
		Harness: h.Path, Runtime: jvm.Name, Class: h.Class, Classpath: classpath,
	}
}

// rebuildJava is Rebuild for a fuzzer on the JVM. Its new classes come first on its classpath.
func rebuildJava(ctx context.Context, base *Output, fuzzer Fuzzer, code []byte, options Options) (*Output, error) {
	kit, err := jvm.FindKit(ctx)
	if err != nil {
		return nil, err
	}
	j, err := newJob(Recipe{System: Maven}, LibFuzzer, options)
	if err != nil {
		return nil, err
	}
	j.compiler.Path, j.read = kit.Tool("javac"), slices.Concat(kit.Files(), fuzzer.Classpath)
	original := fuzzer.Harness
	fuzzer.Harness, fuzzer.Path = filepath.Join(j.output.Work, filepath.Base(original)), classFile(j.output.Out, fuzzer.Class)
	end, err := j.beginRebuild(ctx, fuzzer.Harness, code)
	if err != nil {
		return nil, err
	}
	defer end()
	javac := append(kit.Javac(j.output.Out, append(slices.Clone(fuzzer.Classpath), kit.API())), "-sourcepath", j.output.Work, fuzzer.Harness)
	err = j.run(ctx, j.output.Work, []string{"LC_ALL=" + jvm.Locale}, javac...)
	if failure := new(Error); errors.As(err, &failure) {
		failure.Errors = strings.ReplaceAll(failure.Errors, strings.TrimPrefix(fuzzer.Harness, j.dir), "/src"+strings.TrimPrefix(original, base.Src))
	}
	if err != nil {
		return nil, err
	} else if !store.IsFile(fuzzer.Path) { // the old class would run in its place
		return nil, &Error{Variant: base.Variant, Reason: "wrong class", Log: j.output.Log, Errors: "The file has to define the class " + fuzzer.Class + "."}
	}
	fuzzer.Classpath = append([]string{j.output.Out}, fuzzer.Classpath...)
	j.output.Src, j.output.Source, j.output.Fuzzers = base.Src, base.Source, []Fuzzer{fuzzer}
	return &j.output, nil
}
