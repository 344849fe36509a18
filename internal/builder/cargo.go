package builder

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"branchflip/internal/clip"
	"branchflip/internal/config"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

// Cargo builds the crate in fuzz/, which is laid out as cargo-fuzz has it.
const Cargo config.System = "cargo"

// cargo calls cargo itself. cargo-fuzz builds for coverage only as part of a run
// that needs llvm-tools, and with the fuzzer's instrumentation, which slows every answer.
var cargo = ecosystem{
	find: findRust, build: buildCrate, incremental: true,
	ignore: []string{"/target", "fuzz/target", "fuzz/corpus", "fuzz/artifacts", "fuzz/coverage"},
	seeds: func(recipe Recipe, fuzzer Fuzzer) []string {
		return []string{filepath.Join(recipe.Source, "fuzz", "corpus", fuzzer.Name)}
	},
	noFuzzer: "fuzz/Cargo.toml needs a [[bin]] that uses fuzz_target!; `branchflip create NAME` writes one.",
}

// rustFlags are what each variant adds to RUSTFLAGS. LibFuzzer's are cargo-fuzz's.
var rustFlags = map[Variant]string{
	LibFuzzer: "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters " +
		"-Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares " +
		"-Cllvm-args=-sanitizer-coverage-stack-depth -Cllvm-args=-simplifycfg-branch-fold-threshold=0",
	Coverage: "-Cinstrument-coverage -Copt-level=1",
}

const rustTriple = "x86_64-unknown-linux-gnu"

// findRust returns the cargo of the toolchain that rustup chooses for the sources.
func findRust(ctx context.Context, recipe Recipe, variant Variant) (c compiler, _ error) {
	rustc, err := exec.LookPath("rustc")
	if err != nil {
		return c, &toolchain.Missing{What: "Rust is not installed", Packages: "it with rustup"}
	}
	var answers []string
	for _, question := range []string{"--print=sysroot", "--version"} {
		var complaint bytes.Buffer
		cmd := exec.CommandContext(ctx, rustc, question)
		cmd.Dir, cmd.Stderr, cmd.Env = recipe.Source, &complaint, append(sandbox.KeylessEnviron(), "RUSTUP_AUTO_INSTALL=0")
		if name := recipe.Env["RUSTUP_TOOLCHAIN"]; name != "" {
			cmd.Env = append(cmd.Env, "RUSTUP_TOOLCHAIN="+name)
		}
		answer, err := cmd.Output()
		if err != nil {
			what := "rustc does not start (" + cmp.Or(clip.Short(strings.Join(strings.Fields(complaint.String()), " "), 300), err.Error()) + ")"
			return c, cmp.Or(ctx.Err(), error(&toolchain.Missing{What: what, Packages: "that toolchain, or name another with RUSTUP_TOOLCHAIN under the build's key env"}))
		}
		answers = append(answers, strings.TrimSpace(string(answer)))
	}
	c = compiler{Path: filepath.Join(answers[0], "bin", "cargo"), Stamp: answers[1], Sanitizer: "none"}
	c.Flags = strings.Fields("--cfg fuzzing -Cdebug-assertions -Cdebuginfo=1 -Cstrip=none -Ccodegen-units=1 " + rustFlags[variant])
	switch {
	case !isNightly(c):
	case variant == Coverage:
		c.Flags = append(c.Flags, "-Zcoverage-options=branch")
	case sanitizes(recipe, "address"):
		c.Flags, c.Sanitizer = append(c.Flags, "-Zsanitizer=address"), "address"
	}
	c.Flags = append(c.Flags, strings.Fields(cmp.Or(recipe.Env["RUSTFLAGS"], os.Getenv("RUSTFLAGS")))...)
	return c, nil
}

func isNightly(c compiler) bool { return strings.Contains(c.Stamp, "-nightly") }

func buildCrate(ctx context.Context, j *job) (fuzzers []Fuzzer, _ error) {
	crate, made := filepath.Join(j.output.Source, "fuzz"), filepath.Join(j.output.Work, rustTriple, "release")
	if !store.IsFile(filepath.Join(crate, "Cargo.toml")) {
		return nil, nil
	}
	if !isNightly(j.compiler) && j.output.Variant == LibFuzzer && sanitizes(j.recipe, "address") {
		j.notef("stable Rust has no AddressSanitizer, so panics are found but few bugs in unsafe code: " +
			"put env: {RUSTUP_TOOLCHAIN: nightly} in the build section, or else sanitizers: [none]")
	}
	// The last build's programs go, or a harness that was removed would stay. Its lock file comes back, or cargo would ask the registry again.
	err := standAlone(crate)
	for _, path := range findFuzzers(false, made, j.output.Out) {
		err = errors.Join(err, os.Remove(path))
	}
	if err != nil {
		return nil, err
	}
	lock, keptLock := filepath.Join(crate, "Cargo.lock"), filepath.Join(j.output.Work, "Cargo.lock")
	_ = os.Link(keptLock, lock) // unless the project has its own
	env := []string{"RUSTFLAGS=" + strings.Join(j.compiler.Flags, " "), "RUSTC=" + filepath.Join(filepath.Dir(j.compiler.Path), "rustc")}
	// Naming the target keeps the flags from build scripts and procedural macros.
	err = j.run(ctx, crate, env, j.compiler.Path, "build", "--release", "--bins", "--target", rustTriple,
		"--target-dir", j.output.Work, "--jobs", fmt.Sprint(j.options.Jobs))
	if _ = os.Rename(lock, keptLock); err != nil { // a workspace has it elsewhere
		return nil, err
	}
	for _, path := range findFuzzers(false, made) {
		f := Fuzzer{Name: filepath.Base(path), Path: filepath.Join(j.output.Out, filepath.Base(path))}
		if harness := filepath.Join(crate, "fuzz_targets", f.Name+".rs"); isInside(j.output.Src, harness) {
			f.Harness = harness
		}
		fuzzers, err = append(fuzzers, f), errors.Join(err, os.Link(path, f.Path))
	}
	return fuzzers, err
}

// Manifest is what matters here of a Cargo.toml.
type Manifest struct {
	Package   struct{ Name string }
	Bin       []struct{ Name string }
	Workspace *struct{ Exclude []string }
}

// ParseManifest returns as much as it can read. What is wrong with the rest is for cargo to say.
func ParseManifest(data []byte) (m Manifest) {
	_, _ = toml.Decode(store.Text(data), &m)
	return m
}

// standAlone makes a workspace of a fuzz crate that its project's workspace excludes.
// Otherwise cargo looks further up, and finds the one that the copy was made from.
func standAlone(crate string) error {
	home, path := filepath.Dir(crate), filepath.Join(crate, "Cargo.toml")
	own, outer := readInside(home, path), ParseManifest(readInside(home, filepath.Join(home, "Cargo.toml"))).Workspace
	if outer == nil || ParseManifest(own).Workspace != nil || !slices.ContainsFunc(outer.Exclude, func(dir string) bool { return filepath.Join(home, dir) == crate }) {
		return nil
	}
	return store.WriteBytes(path, slices.Concat(own, []byte("\n[workspace]\n")))
}
