package rewards

// Passed says of each of the question's waypoints whether the answer passed it.
// It is nil if the answer was not run.
func (v *Verdict) Passed() (passed []bool) {
	for _, step := range v.Steps {
		passed = append(passed, step.Passed)
	}
	return passed
}
