package machine

import (
	"crypto/md5"
	"path/filepath"
	"testing"

	"branchflip/internal/cctest"
)

func FuzzChecksums(f *testing.F) {
	const text = "int main(void) { return 0; }\n"
	source := cctest.WriteFile(f, f.TempDir(), "main.c", text)
	image, err := Open(cctest.Newest().Compile(f, source, "-gdwarf-5"))
	if err != nil {
		f.Fatal(err)
	}
	defer func() { _ = image.Close() }()
	if sums := image.SourceChecksums(); sums[source] != md5.Sum([]byte(text)) {
		f.Fatalf("%s is not among %x", source, sums)
	}
	f.Add(image.section(".debug_line"), image.section(".debug_line_str"))
	f.Fuzz(func(t *testing.T, tables, strs []byte) {
		for path := range readChecksums(tables, strs) {
			if path != filepath.Clean(path) {
				t.Fatalf("%q is not clean", path)
			}
		}
	})
}
