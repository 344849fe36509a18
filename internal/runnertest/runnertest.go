// Package runnertest opens targets for tests. It is apart from cctest, which runner's own tests import.
package runnertest

import (
	"testing"

	"branchflip/runner"
)

// Open returns a target that is closed when the test ends.
func Open(t testing.TB, config runner.Config) *runner.Target {
	t.Helper()
	target, err := runner.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.Close)
	return target
}
