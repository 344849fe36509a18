package report

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"branchflip/internal/attempt"
	"branchflip/internal/campaign"
	"branchflip/internal/cctest"
	"branchflip/questions"
)

func readWideReplies(t *testing.T, b *browser) {
	b.open(export(t, openReport(t, sample(t, "3", t.TempDir()))))
	b.expect(".legend li", "Starting seeds 4", "Ask: seeds 1", "Ask: generator 1")
	b.expect("tbody tr", "seedsvaried inputs14,00010.3", "generatora program that makes inputs14,00010.3")
	b.click("tbody tr:last-child a", ".controls", "generator (1)")
	b.click("tbody a", "h1", "Reply 2")
	b.expect("[aria-label=Generator] .keyword", "import")
	b.expect(".tiles > div, .folds summary", "Inputs run500in 5 rounds", "kept+1 outcomeKY")
	b.visit("#/0/reply/0")
	b.expect(".folds summary", "1kept+1 outcomeno|2crashK!")
}

// explainBlockers runs a campaign in which no prompt fits its budget.
func explainBlockers(t *testing.T, f *fixture, b *browser) {
	job, target := f.job(t.TempDir(), attempt.Config{})
	job.Standalone, job.Questions = true, questions.Options{MaxPromptTokens: 20}
	_, err := job.Run(t.Context(), target)
	check(t, err)
	b.open(export(t, openReport(t, job.Results)))
	b.expect("tbody .why", "No. The prompt does not fit the budget.")
}

func TestALostReplyShiftsNoOther(t *testing.T) {
	dir := t.TempDir()
	var journal strings.Builder
	for n, kind := range []string{"seeds", "gaps", "generator"} {
		fmt.Fprintf(&journal, `{"version":1,"reply":{"number":%d,"kind":%q}}`+"\n"+`{"version":1,"input":{"by":"model","gain":%[1]d,"reply":%[1]d}}`+"\n", n+1, kind)
	}
	damage(t, cctest.WriteFile(t, dir, campaign.JournalName, journal.String()), 1)
	r := openReport(t, dir)
	got := value[[]struct {
		Kind string
		Gain int `json:"new_outcomes"`
	}](t, r, "replies", 0)
	if fmt.Sprint(got) != "[{gaps 2} {generator 3}]" || len(r.Warnings()) != 2 || !strings.HasPrefix(r.Warnings()[0], filepath.Join(dir, campaign.JournalName)+":1: ") {
		t.Errorf("got %v with the warnings %q", got, r.Warnings())
	}
}
