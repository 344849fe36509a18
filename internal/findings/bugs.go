package findings

import "slices"

// Bugs returns one finding for each bug: the first, with the findings of other targets that show it too in its Also.
// The store keeps those apart, since each has an input that only its own harness can replay.
func Bugs(list []*Finding) (bugs []*Finding) {
	for _, f := range list {
		at := slices.IndexFunc(bugs, f.sharesBug)
		if at < 0 {
			first := *f
			bugs = append(bugs, &first)
			continue
		}
		if bug := bugs[at]; bug.Status == Flaky && f.Status == Open { // the better evidence leads
			better := *f
			better.Also, f, bugs[at] = bug.Also, bug, &better
		}
		bugs[at].Also = append(bugs[at].Also, Duplicate{f.ID, f.Target, f.Status})
	}
	return bugs
}

// Duplicate is another target's finding of the same bug.
type Duplicate struct {
	ID     string `json:"id"`
	Target string `json:"target"`
	Status Status `json:"status"`
}

// Targets returns the names of the targets that show the bug.
func (f *Finding) Targets() []string {
	names := []string{f.Target}
	for _, other := range f.Also {
		names = append(names, other.Target)
	}
	return names
}

// sharesBug is SameBug for findings of two targets, which only the library's code can have in common.
// A bug that is fixed for one target and not for the other is listed for each.
func (f *Finding) sharesBug(other *Finding) bool {
	a, _ := f.Location()
	b, _ := other.Location()
	return !slices.Contains(other.Targets(), f.Target) && (f.Status == Fixed) == (other.Status == Fixed) &&
		a.Line > 0 && b.Line > 0 && !f.failsInHarness() && f.SameBug(&other.Report) && (a.name() == b.name() || f.Kind == StackOverflow)
}

// failsInHarness reports a failure in the entry point, which every harness has one of.
func (r *Report) failsInHarness() bool {
	at, _ := r.Location()
	return at.Function == "LLVMFuzzerTestOneInput"
}
