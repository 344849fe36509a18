package harness

import "testing"

func testRank(t *testing.T, g *Gate) {}
func testAdopt(t *testing.T, v *Verdict) {}
