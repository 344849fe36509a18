package fuzzbench

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
)

const runtimeDir = fuzzerDir + "/runtime"

var (
	// forkServerName is the name under which package runner embeds its library.
	forkServerName = regexp.MustCompile(`prebuilt/shim-[0-9a-f]{16}\.so`)
	listedLibrary  = regexp.MustCompile(`(?m)^\s*([^/\s]+) => (/.*) \(0x[0-9a-f]+\)$`)
)

// addRuntime adds the branchflip binary. FuzzBench's images have glibc 2.31, too
// old for most dynamically linked builds, so such a build takes this machine's
// loader and libraries along. Targets still use the image's own.
func (s fileSet) addRuntime(ctx context.Context, binary string) error {
	data, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || file.Machine != elf.EM_X86_64 {
		return fmt.Errorf("%s is not a program for Linux on x86-64, which FuzzBench's images need", binary)
	}
	s[runtimeDir+"/branchflip"] = data
	loader := interpreter(file)
	if loader == "" {
		return nil
	}
	list := exec.CommandContext(ctx, loader, "--list", binary)
	list.Env = []string{"LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")} // and no LD_PRELOAD
	listing, err := list.CombinedOutput()
	if err != nil {
		return fmt.Errorf("listing the libraries of %s: %w: %s", binary, err, listing)
	}
	sources := map[string]string{"ld.so": loader}
	for _, match := range listedLibrary.FindAllStringSubmatch(string(listing), -1) {
		sources[match[1]] = match[2]
	}
	for name, source := range sources {
		if s[runtimeDir+"/"+name], err = os.ReadFile(source); err != nil {
			return err
		}
	}
	return nil
}

// interpreter returns the dynamic loader that a program names, or "".
func interpreter(file *elf.File) string {
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), maxPathBytes))
			return string(bytes.TrimRight(name, "\x00"))
		}
	}
	return ""
}
