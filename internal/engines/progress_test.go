package engines

import "testing"

const progressLog = `INFO: Seed: 1
#9	DONE   cov: 1 ft: 1 corp: 1/1b lim: 4 exec/s: 9 rss: 30Mb
stat::average_exec_per_sec:     9
INFO: Seed: 2
INFO: Loaded 2 modules   (412 inline 8-bit counters): 400 [0x55, 0x56), 12 [0x57, 0x58),
#2	INITED cov: 7 ft: 8 corp: 1/1b exec/s: 0 rss: 30Mb
#256	pulse  cov: 31 ft: 40 corp: 6/18Kb lim: 4096 exec/s: 64 rss: 31Mb
`

func TestProgressIsThatOfTheLastProcess(t *testing.T) {
	for log, want := range map[string]Progress{
		progressLog: {Executions: 256, PerSecond: 64, Instrumented: 412, Kept: 6, KeptBytes: 18 << 10},
		progressLog + "stat::number_of_executed_units: 310\nstat::average_exec_per_sec:     62\n": {
			Executions: 310, PerSecond: 62, Instrumented: 412, Kept: 6, KeptBytes: 18 << 10,
		},
		progressLog + "INFO: Seed: 3\n": {},
	} {
		if got := parseProgress([]byte(log)); got != want {
			t.Errorf("got %+v, want %+v from:\n%s", got, want, log)
		}
	}
}

func FuzzProgress(f *testing.F) {
	f.Add([]byte(progressLog))
	f.Fuzz(func(t *testing.T, log []byte) {
		if p := parseProgress(log); min(p.Executions, p.PerSecond, p.Instrumented, p.Kept, p.KeptBytes) < 0 {
			t.Errorf("got %+v", p)
		}
	})
}
