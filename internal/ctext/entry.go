package ctext

import (
	"bytes"
	"regexp"
)

const entryPoint = "LLVMFuzzerTestOneInput"

var entryDefinition = regexp.MustCompile(`\b` + entryPoint + `\s*\([^;{]*\)\s*(?:try\s*)?\{`)

// DefinesEntryPoint reports whether a source file is a libFuzzer harness. To declare or to mention the function is not enough.
func DefinesEntryPoint(text []byte) bool {
	return bytes.Contains(text, []byte(entryPoint)) && entryDefinition.Match(Mask(text))
}
