// Package jvm makes Jazzer's harnesses targets. Its Java sources, in java/, are a rewriter that adds
// probes to classes, and the host that runs those. The user's JDK compiles them into the user's cache.
package jvm

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/sandbox"
	"branchflip/internal/toolchain"
)

// Name is the value of a target's key runtime.
const Name = "jvm"

const oldestJDK = 17

// QuickStart is the option for a virtual machine that ends before its best compiler would pay.
const QuickStart = "-XX:TieredStopAtLevel=1"

// Locale lets Java name files with accents, and gives the fuzzer and the host one default charset.
const Locale = "C.UTF-8"

// JDK is an installed Java development kit.
type JDK struct {
	Home, Version string
	major         int
}

var releaseLine = regexp.MustCompile(`(?m)^JAVA_VERSION="((\d+)[^"]*)"`)

// FindJDK returns the JDK in $JAVA_HOME, or else that of the javac on the PATH.
func FindJDK() (JDK, error) {
	const packages = "the package default-jdk-headless (Java 17 or later), or set JAVA_HOME"
	home := os.Getenv("JAVA_HOME")
	if javac, err := exec.LookPath("javac"); home == "" && err != nil {
		return JDK{}, &toolchain.Missing{What: "no JDK is installed", Packages: packages}
	} else if home == "" {
		javac, _ = filepath.EvalSymlinks(javac) // LookPath has followed them
		home = filepath.Dir(filepath.Dir(javac))
	}
	home, _ = filepath.Abs(home)
	jdk := JDK{Home: home}
	release, _ := os.ReadFile(filepath.Join(home, "release"))
	version := releaseLine.FindSubmatch(release)
	if _, err := exec.LookPath(jdk.Tool("javac")); err != nil || version == nil {
		return JDK{}, &toolchain.Missing{What: home + " is not the home of a JDK", Packages: packages}
	}
	jdk.Version = string(version[1])
	if jdk.major, _ = strconv.Atoi(string(version[2])); jdk.major < oldestJDK {
		return JDK{}, &toolchain.Missing{What: home + " has Java " + jdk.Version, Packages: packages}
	}
	return jdk, nil
}

// Tool returns the path of one of the JDK's programs.
func (j JDK) Tool(name string) string { return filepath.Join(j.Home, "bin", name) }

// Files lists what a contained Java reads. Debian keeps a JDK's settings in /etc, behind links.
func (j JDK) Files() []string {
	files := []string{j.Home, "/sys/fs/cgroup", "/sys/kernel/mm", "/etc/nsswitch.conf", "/etc/passwd", "/etc/timezone", "/usr/lib/locale", "/usr/share/locale", "/etc/locale.alias"}
	for _, dir := range []string{"conf", "lib"} {
		_ = filepath.WalkDir(filepath.Join(j.Home, dir), func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Type()&fs.ModeSymlink != 0 {
				files = append(files, path)
			}
			return nil
		})
	}
	return files
}

// java returns the start of a command that runs a target, with a heap of some size.
func (j JDK) java(heapMB int) []string {
	argv := []string{
		j.Tool("java"), fmt.Sprintf("-Xmx%dm", heapMB), "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:+DisableAttachMechanism",
		"-XX:-OmitStackTraceInFastThrow", "-XX:+DisplayVMOutputToStderr", "--enable-native-access=ALL-UNNAMED",
		// These keep it from writing to /proc, which the sandbox would report.
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-DumpPrivateMappingsInCore", "-XX:-DumpSharedMappingsInCore",
	}
	if j.major >= 23 { // Jazzer uses it
		argv = append(argv, "--sun-misc-unsafe-memory-access=allow")
	}
	return argv
}

// Javac returns the start of a command that compiles into a directory, with what probes need.
func (j JDK) Javac(into string, classpath []string) []string {
	return []string{j.Tool("javac"), "-J" + QuickStart, "-J-XX:-UsePerfData", "-g", "-proc:none", "-encoding", "UTF-8", "-d", into, "-cp", Path(classpath...)}
}

// Path joins the entries of a classpath.
func Path(entries ...string) string { return strings.Join(entries, ":") }

// run runs a tool that runs none of the target's code.
func (j JDK) run(ctx context.Context, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = slices.Concat([]string{"MAVEN_OPTS=" + QuickStart}, sandbox.KeylessEnviron(), []string{"JAVA_HOME=" + j.Home, "LC_ALL=" + Locale})
	return sandbox.RunQuietly(ctx, cmd, sandbox.Limits{NoSandbox: true})
}
