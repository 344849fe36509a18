package cctest

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"branchflip/internal/toolchain"
)

// RunWithSample is the TestMain of a package with examples, which may use only public
// packages. It builds testdata/greeting.c, a libFuzzer harness with coverage, and names
// it in $COVERAGE_BINARY. The steps, if any, prepare more from it.
func RunWithSample(m *testing.M, steps ...func(binary string) error) {
	dir, err := os.MkdirTemp("", "branchflip-sample-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for _, step := range append([]func(string) error{buildSample}, steps...) {
		if err := step(filepath.Join(dir, "greeting")); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

func buildSample(binary string) error {
	clang, err := toolchain.FindClang(context.Background())
	if err != nil {
		return err
	}
	source := filepath.Join(Root(), "internal", "cctest", "testdata", "greeting.c")
	args := append([]string{"-fsanitize=fuzzer", source, "-o", binary}, toolchain.CoverageFlags...)
	if output, err := exec.Command(clang, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", clang, err, output)
	}
	return os.Setenv("COVERAGE_BINARY", binary)
}
