package project

import (
	"strings"
	"testing"

	"branchflip/internal/builder"
	"branchflip/internal/cctest"
	"branchflip/internal/config"
)

func TestAFaultyBuildSectionHidesNoTargets(t *testing.T) {
	path := cctest.WriteFile(t, t.TempDir(), config.FileName, "build: {source: $UNSET_VARIABLE}\ntargets: {a: {program: x}}")
	if names, err := Select(path, nil).BuiltNames(t.Context(), builder.LibFuzzer); err == nil || !strings.Contains(err.Error(), "$UNSET_VARIABLE") {
		t.Errorf("got %q, %v", names, err)
	}
}

func TestGeneratedInputsAreNotDroppedSilently(t *testing.T) {
	dir := t.TempDir()
	cctest.WriteFile(t, dir, ".branchflip/corpus/a", "no directory")
	if _, err := Select(cctest.WriteFile(t, dir, config.FileName, "targets: {a: {program: x}}"), nil).One(); err == nil || !strings.Contains(err.Error(), "corpus/a") {
		t.Errorf("got %v", err)
	}
}
