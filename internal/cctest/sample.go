package cctest

import (
	"context"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"branchflip/internal/toolchain"
)

// Sample builds testdata/greeting.c, a libFuzzer harness with coverage, for
// examples, which have no testing.TB. It exits if that fails.
func Sample() (binary string, remove func()) {
	clang, err := toolchain.FindClang(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "branchflip-sample-")
	if err != nil {
		log.Fatal(err)
	}
	binary = filepath.Join(dir, "greeting")
	source := filepath.Join(Root(), "internal", "cctest", "testdata", "greeting.c")
	args := append([]string{"-fsanitize=fuzzer", source, "-o", binary}, toolchain.CoverageFlags...)
	if output, err := exec.Command(clang, args...).CombinedOutput(); err != nil {
		log.Fatalf("%s: %v\n%s", clang, err, output)
	}
	return binary, func() { _ = os.RemoveAll(dir) }
}
