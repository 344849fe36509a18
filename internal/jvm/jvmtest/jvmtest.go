// Package jvmtest compiles Java harnesses for tests.
package jvmtest

import (
	"os/exec"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/hosted"
	"branchflip/internal/jvm"
)

// Compile compiles source files, and returns the target that has one of their classes for its harness.
func Compile(t testing.TB, class string, sources ...string) hosted.Target {
	t.Helper()
	cctest.Tool(t, "javac")
	cctest.Tool(t, "mvn")
	kit, err := jvm.FindKit(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	classes := t.TempDir()
	argv := append(kit.Javac(classes, []string{kit.API()}), sources...)
	cctest.Run(t, exec.Command(argv[0], argv[1:]...))
	return hosted.Target{Classpath: []string{classes}, Class: class, MemoryMB: 256}
}
