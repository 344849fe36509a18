package runner

import (
	"os"
	"testing"

	"branchflip/internal/cctest"
)

func TestMain(m *testing.M) {
	if os.Getenv("PROBE") != "" { // a copy that runs one test as another user, away from the sources
		os.Exit(m.Run())
	}
	cctest.RunWithSample(m)
}
