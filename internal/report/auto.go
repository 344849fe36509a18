package report

import (
	"branchflip/internal/auto"
	"branchflip/internal/campaign"
)

// autoReader shows the record of an auto run. Its campaigns and harness experiments are parts of their own.
type autoReader struct{ dir directory }

func (*autoReader) patterns() []string { return []string{"campaigns/*", "*"} }

func (a *autoReader) resources(w *warnings) ([]resource, error) {
	if err := a.dir.check(auto.RecordFile); err != nil {
		return nil, err
	}
	stamp := a.dir.stamp(auto.RecordFile)
	record, err := auto.Load(a.dir.path("."))
	if err != nil {
		return nil, err
	}
	found, err := (&findingsReader{a.dir.sub(campaign.FindingsName)}).resources(w)
	return append(found, single("overview", stamp, record)), err
}
