package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/builder"
	"branchflip/internal/config"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// cargo writes the files that `cargo fuzz init` and `cargo fuzz add` would, so that either tool can go on.
var cargo = ecosystem{detect: detectCrate, systems: []config.System{builder.Cargo}, language: "rust", extension: ".rs", create: createFuzzTarget}

func detectCrate(dir string) (plan, bool) {
	if !has(dir, "Cargo.toml") {
		return plan{}, false
	}
	p := plan{Result: Result{Kind: "Rust", Next: createNext}, Build: &builder.Recipe{System: builder.Cargo}}
	if has(dir, "fuzz/Cargo.toml") {
		p.Next = buildNext
	}
	// Only nightly has the sanitizers.
	list := exec.Command("rustup", "toolchain", "list")
	list.Env = sandbox.KeylessEnviron()
	if installed, _ := list.Output(); nightly.Match(installed) && !has(dir, "rust-toolchain.toml", "rust-toolchain") {
		p.Build.Env = map[string]string{"RUSTUP_TOOLCHAIN": "nightly"}
	}
	return p, true
}

var nightly = regexp.MustCompile(`(?m)^nightly-\D`)

const fuzzManifest = `[package]
name = "%s-fuzz"
version = "0.0.0"
publish = false
edition = "2021"

[package.metadata]
cargo-fuzz = true

[workspace]

[dependencies]
libfuzzer-sys = "0.4"
%s
`

const fuzzBinary = `
[[bin]]
name = %q
path = %q
test = false
doc = false
bench = false
`

const fuzzTarget = `//! A fuzz test. Run it with: branchflip run %[1]s
//! Sample inputs in %[1]s_seed_corpus/, beside this file, give the fuzzer a start.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // Call the code to test here, as in %[2]s::parse(data). A panic is a finding, and so is a failed assert!.
    let _ = data;
});
`

func createFuzzTarget(h Harness, recipe builder.Recipe) (Result, error) {
	crate := filepath.Join(recipe.Source, "fuzz")
	h.Path = cmp.Or(h.Path, filepath.Join(crate, "fuzz_targets", h.Name+".rs"))
	file, err := h.checkPlace(crate)
	if err != nil {
		return Result{}, err
	}
	result := Result{Kind: "Rust", Files: []string{h.Path, filepath.Join(crate, "Cargo.toml")}, Next: h.nextStep("fuzz/" + file)}

	name, dependency := "my_crate", `# my_crate = { path = "../my_crate" }`
	outer, _ := os.ReadFile(filepath.Join(recipe.Source, "Cargo.toml")) // the build says if it is missing
	if own := builder.ParseManifest(outer).Package.Name; own != "" {
		name, dependency = own, own+` = { path = ".." }`
	}
	manifest, err := os.ReadFile(result.Files[1])
	switch {
	case errors.Is(err, os.ErrNotExist):
		if manifest = fmt.Appendf(nil, fuzzManifest, name, dependency); dependency[0] == '#' {
			result.Notes = []string{"Name the crates to test under [dependencies] in fuzz/Cargo.toml."}
		}
	case err != nil:
		return Result{}, err
	case slices.Contains(builder.ParseManifest(manifest).Bin, struct{ Name string }{h.Name}):
		return Result{}, fmt.Errorf("%s has a fuzzer %s already: choose another name", result.Files[1], h.Name)
	}
	if err := store.WriteBytes(h.Path, fmt.Appendf(nil, fuzzTarget, h.Name, strings.ReplaceAll(name, "-", "_"))); err != nil {
		return Result{}, err
	}
	return result, store.WriteBytes(result.Files[1], fmt.Appendf(manifest, fuzzBinary, h.Name, file))
}
