package evaluation

import "math"

// passAtK is the chance that k of n samples, drawn without replacement, include
// one of the c that pass: the unbiased estimator of Chen et al. (2021).
func passAtK(n, c, k int) float64 {
	if n-c < k {
		return 1
	}
	none := 1.0
	for i := n - c + 1; i <= n; i++ {
		none *= 1 - float64(k)/float64(i)
	}
	return 1 - none
}

// A cluster sums the scores, each from 0 to 1, of the questions about one function.
type cluster struct{ sum, questions float64 }

// estimate returns the mean score with Wilson's 95% interval. Questions about
// one function tend to be solved together, so they count for only as many
// independent trials as the variance between functions supports.
func estimate(clusters []cluster) (mean, low, high float64) {
	const z = 1.959964
	var sum, n, squares float64
	for _, c := range clusters {
		sum, n = sum+c.sum, n+c.questions
	}
	mean = sum / n
	for _, c := range clusters {
		residual := c.sum - mean*c.questions
		squares += residual * residual
	}
	m := float64(len(clusters))
	trials := m // when the data cannot show the variance
	if m > 1 && 0 < mean && mean < 1 {
		variance := squares / (n * n) * m / (m - 1)
		trials = max(1, min(n, mean*(1-mean)/variance))
	}
	pull := z * z / trials
	centre := (mean + pull/2) / (1 + pull)
	half := z * math.Sqrt(mean*(1-mean)/trials+pull/(4*trials)) / (1 + pull)
	return mean, max(0, min(mean, centre-half)), min(1, max(mean, centre+half))
}
