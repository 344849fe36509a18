package evaluation

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestPassAtKCountsSubsets(t *testing.T) {
	const n = 7
	for c := range n + 1 {
		for k := 1; k <= n; k++ {
			var passing, all float64
			for subset := range uint(1 << n) {
				if bits.OnesCount(subset) == k {
					if all++; subset&(1<<c-1) != 0 {
						passing++
					}
				}
			}
			if got := passAtK(n, c, k); math.Abs(got-passing/all) > 1e-12 {
				t.Errorf("passAtK(%d, %d, %d) = %g, want %g", n, c, k, got, passing/all)
			}
		}
	}
}

func TestIntervalOfNoSuccess(t *testing.T) {
	clusters := make([]cluster, 10)
	for i := range clusters {
		clusters[i].questions = 5
	}
	if mean, low, high := estimate(clusters); mean != 0 || low != 0 || math.Abs(high-0.2775) > 1e-4 {
		t.Errorf("got %g [%g, %g], want Wilson's interval for 0 of 10", mean, low, high)
	}
}

func TestIntervalsCoverClusteredQuestions(t *testing.T) {
	const trials, truth = 2000, 0.3*0.9 + 0.7*0.05
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	for range trials {
		clusters := make([]cluster, 40)
		for i := range clusters {
			chance := 0.05
			if random.Float64() < 0.3 {
				chance = 0.9
			}
			for range 1 + random.IntN(20) {
				if clusters[i].questions++; random.Float64() < chance {
					clusters[i].sum++
				}
			}
		}
		if _, low, high := estimate(clusters); low <= truth && truth <= high {
			covered++
		}
	}
	if share := float64(covered) / trials; share < 0.92 || share > 0.98 {
		t.Errorf("95%% intervals held the truth in %.1f%% of trials", 100*share)
	}
}
