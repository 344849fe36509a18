package builder

import (
	"strings"
	"testing"

	"branchflip/internal/cctest"
)

// A script cannot put a file outside $OUT on the classpath, and a harness keeps its file's name and place.
func FuzzJavaFiles(f *testing.F) {
	f.Add("#!/bin/sh\n$this_dir/jazzer_driver --cp=$this_dir:/usr:../*:a.jar --target_class=a.B")
	f.Add("package a.b;\nclass C { public static void fuzzerTestOneInput(byte[] data) {} }")
	f.Fuzz(func(t *testing.T, text string) {
		out := resolved(".", t.TempDir())
		cctest.WriteFile(t, out, "script", text)
		for _, fuzzer := range (&job{dir: out}).jazzerFuzzers(out, out) {
			for _, entry := range fuzzer.Classpath {
				if entry != out && !strings.HasPrefix(entry, out+"/") {
					t.Errorf("the classpath has %s", entry)
				}
			}
		}
		if h, _ := readJavaHarness("/src/a/b/C.java", []byte(text)); !strings.HasSuffix("."+h.Class, ".C") || !strings.HasPrefix(h.Path, h.Root+"/") {
			t.Errorf("got %+v", h)
		}
	})
}
