package toolchain

import "strings"

// IsFuzzingGlue reports a file of the crate that calls a Rust harness, whose code would only cost tokens.
func IsFuzzingGlue(built string) bool { return strings.Contains(built, "/libfuzzer-sys") }
