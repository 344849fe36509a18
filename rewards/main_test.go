package rewards

import (
	"testing"

	"branchflip/internal/cctest"
)

func TestMain(m *testing.M) { cctest.RunWithSample(m) }
