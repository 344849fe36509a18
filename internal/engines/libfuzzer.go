package engines

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"branchflip/internal/findings"
	"branchflip/internal/store"
)

// leastMaxLen leaves room for a model's answer, since libFuzzer cuts what it reloads.
const leastMaxLen = 16 << 10

// libFuzzer keeps its corpus in Out/corpus and its crashes in Out/artifacts.
//
// It does not say which files it reloads, so inotify tells when it has read a
// seed, and its mutation graph, which names every input it keeps, tells the rest.
type libFuzzer struct {
	launcher
	corpus, artifacts watcher
	initial, offered  map[string]bool
	maxLen            int

	inotify int
	unread  map[int32]string // paths, by watch
	read    int

	kept       map[string]bool
	graphSizes []int64 // how much of each job's graph has been seen

	// The jobs share the rest with Poll and Stats.
	mu      sync.Mutex
	crashes []Entry
	jobs    []job
}

// job is what is known of a process and of those that ran in its place before.
type job struct {
	logged            int64 // the size of the log when it started, or -1 while there is none
	executions, edges int64 // of the earlier ones
}

func openLibFuzzer(o Options) (_ Engine, err error) {
	l := &libFuzzer{
		launcher: launcher{Options: o}, maxLen: leastMaxLen, graphSizes: make([]int64, o.Jobs), jobs: slices.Repeat([]job{{logged: -1}}, o.Jobs),
		initial: map[string]bool{}, offered: map[string]bool{}, kept: map[string]bool{}, unread: map[int32]string{},
	}
	if err := errors.Join(os.MkdirAll(o.Out, 0o777), os.MkdirAll(l.corpusDir(), 0o777)); err != nil {
		return nil, err
	}
	if o.Binary != "" { // from now on, the jobs tell of their crashes
		earlier, _ := os.ReadDir(l.artifactDir())
		for _, entry := range earlier {
			l.noteArtifact(entry.Name(), nil)
		}
	}
	err = o.startingSeeds(func(data []byte) error {
		name := store.InputName(data)
		if l.initial[name], l.maxLen = true, max(l.maxLen, len(data)); o.Binary == "" || l.isFatal(name) {
			return nil
		}
		return place(filepath.Join(l.corpusDir(), name), data)
	})
	if err != nil {
		return nil, err
	}
	if l.inotify, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); err != nil {
		o.Notify.Notef("cannot tell which seeds libFuzzer reads (inotify: %v)", err)
	}
	return l, nil
}

// ArtifactDir returns where libFuzzer's crashing inputs are below Options.Out.
func ArtifactDir(out string) string { return filepath.Join(out, "artifacts") }

func (l *libFuzzer) corpusDir() string   { return cmp.Or(l.Corpus, filepath.Join(l.Out, "corpus")) }
func (l *libFuzzer) artifactDir() string { return ArtifactDir(l.Out) }
func (l *libFuzzer) graphDir() string    { return filepath.Join(l.LogDir, "graphs") }

func (l *libFuzzer) graphPath(job int) string {
	return filepath.Join(l.graphDir(), fmt.Sprintf("mutations-%d.txt", job))
}

func (l *libFuzzer) Close() { _ = unix.Close(l.inotify) }

var fatalArtifacts = []string{"crash-", "leak-", "timeout-", "oom-"}

// isFatal reports an input that has ended libFuzzer, and would do so at every start.
func (l *libFuzzer) isFatal(name string) bool {
	return slices.ContainsFunc(fatalArtifacts, func(prefix string) bool { return store.Exists(filepath.Join(l.artifactDir(), prefix+name)) })
}

func (l *libFuzzer) Offer(seed []byte) error {
	name := store.InputName(seed)
	if l.offered[name] || len(seed) == 0 {
		return nil
	}
	if l.offered[name] = true; l.isFatal(name) {
		l.read++
		return nil
	}
	// The watch must be there before the file is, so it starts out of sight.
	path, staged := filepath.Join(l.corpusDir(), name), filepath.Join(l.Out, ".incoming-seed")
	if err := os.WriteFile(staged, seed, 0o666); err != nil {
		return err
	}
	if watch, err := unix.InotifyAddWatch(l.inotify, staged, unix.IN_ACCESS|unix.IN_ONESHOT); err == nil {
		l.unread[int32(watch)] = path
	}
	return os.Rename(staged, path)
}

// OfferCrash holds the input back, since it would stop libFuzzer.
func (l *libFuzzer) OfferCrash([]byte) error { return nil }

func (l *libFuzzer) noteReads() {
	var events [256 * unix.SizeofInotifyEvent]byte // those of a file carry no name
	for {
		n, err := unix.Read(l.inotify, events[:])
		if err != nil || n <= 0 {
			return
		}
		for event := range slices.Chunk(events[:n], unix.SizeofInotifyEvent) {
			watch, mask := int32(binary.NativeEndian.Uint32(event)), binary.NativeEndian.Uint32(event[4:])
			if _, ours := l.unread[watch]; ours && mask&unix.IN_ACCESS != 0 {
				l.read++
			}
			delete(l.unread, watch)
		}
	}
}

func (l *libFuzzer) Poll() (entries []Entry, err error) {
	// libFuzzer reloads by time stamps in whole seconds, and so passes over a
	// seed that came in the second of its last look.
	l.noteReads()
	for _, path := range l.unread {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > 2*time.Second {
			_, _ = unix.Utimes(path, nil), unix.Utimes(l.corpusDir(), nil)
		}
	}
	names, err := l.corpus.newFiles(l.corpusDir())
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if path := filepath.Join(l.corpusDir(), name); l.initial[name] {
			entries = append(entries, Entry{Path: path, Kind: Initial})
		} else if !l.offered[name] {
			entries = append(entries, Entry{Path: path, Kind: Found})
		}
	}
	if l.Binary == "" {
		names, err = l.artifacts.newFiles(l.artifactDir())
		for _, name := range names {
			l.noteArtifact(name, nil)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entries, l.crashes = append(entries, l.crashes...), nil
	return entries, err
}

func (l *libFuzzer) noteArtifact(name string, report *findings.Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(fatalArtifacts, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		l.crashes = append(l.crashes, Entry{Path: filepath.Join(l.artifactDir(), name), Kind: Crash, Report: report})
	}
}

var (
	executionsLine = regexp.MustCompile(`(?m)^(?:#|stat::number_of_executed_units: )(\d{1,16})\s`)
	edgesLine      = regexp.MustCompile(`(?m)^#\d+\s+\w+ +cov: (\d{1,9})`)
	fuzzingLine    = regexp.MustCompile(`(?m)^#\d+\s+(INITED|NEW|REDUCE) `)
)

// lastCount returns the number in the last line of a kind, or 0.
func lastCount(line *regexp.Regexp, output []byte) (n int64) {
	if lines := line.FindAllSubmatch(output, -1); lines != nil {
		n, _ = strconv.ParseInt(string(lines[len(lines)-1][1]), 10, 64)
	}
	return n
}

// output returns the end of what a job's present process has printed. The caller holds the lock.
func (l *libFuzzer) output(job int, most int64) []byte {
	if l.jobs[job].logged < 0 {
		return nil
	}
	return tail(logPath(l.LogDir, jobName(job)), l.jobs[job].logged, most)
}

func (l *libFuzzer) Stats() Stats {
	l.noteReads()
	stats := Stats{Offered: len(l.offered), Read: l.read}
	if l.Binary == "" {
		return stats
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var executions int64
	for i, job := range l.jobs {
		l.noteKept(i)
		output := l.output(i, 16<<10)
		executions += job.executions + lastCount(executionsLine, output)
		stats.Edges = max(stats.Edges, int(job.edges), int(lastCount(edgesLine, output)))
	}
	stats.Executions, stats.Kept = &executions, new(len(l.kept))
	return stats
}

// noteKept reads on in a mutation graph, where a line with a name alone is a new input.
func (l *libFuzzer) noteKept(job int) {
	f, err := os.Open(l.graphPath(job))
	if err != nil {
		return
	}
	defer func() { _ = f.Close() }()
	for lines := bufio.NewReader(io.NewSectionReader(f, l.graphSizes[job], 64<<20)); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		if name := strings.Trim(line, "\"\n"); l.offered[name] {
			l.kept[name] = true
		}
		l.graphSizes[job] += int64(len(line))
	}
}

func jobName(job int) string { return fmt.Sprintf("libfuzzer-%d", job) }

func (l *libFuzzer) Run(ctx context.Context) error {
	if l.Binary == "" {
		return waitAttached(ctx, l.Options)
	}
	if err := errors.Join(os.MkdirAll(l.artifactDir(), 0o777), os.MkdirAll(l.graphDir(), 0o777)); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for job := range l.Jobs {
		group.Go(func() error { return l.runJob(ctx, job) })
	}
	return group.Wait()
}

var artifactLine = regexp.MustCompile(`Test unit written to .*/((?:crash|leak|timeout|oom)-([0-9a-f]{40}))\n`)

// fuzzing returns a process that fuzzes.
func (o *Options) fuzzing(corpus, artifacts string, flags ...string) process {
	flags = append(flags, "-print_final_stats=1", "-print_funcs=0")
	if len(o.Launcher) == 0 { // a managed runtime prints its exceptions where the target prints
		flags = append(flags, "-close_fd_mask=3")
	}
	if o.Dict != "" {
		flags = append(flags, "-dict="+o.Dict)
	}
	p := o.sanitized(slices.Concat(o.libFuzzerCommand(flags...), o.Args, []string{"-artifact_prefix=" + artifacts + "/", corpus}))
	p.write = []string{corpus, artifacts}
	return p
}

// runJob starts libFuzzer again after each finding. Its -fork mode would do
// that too, but does not reload the corpus.
func (l *libFuzzer) runJob(ctx context.Context, job int) error {
	p := l.fuzzing(l.corpusDir(), l.artifactDir(), "-mutation_graph_file="+l.graphPath(job), fmt.Sprintf("-max_len=%d", l.maxLen))
	p.name, p.write = jobName(job), append(p.write, l.graphDir())
	for ctx.Err() == nil {
		p.denied = new([]string)
		output, err := l.runOnce(ctx, job, p)
		artifact := artifactLine.FindSubmatch(output)
		if artifact == nil {
			return err
		}
		report := findings.Parse(output)
		if ctx.Err() != nil && (report == nil || report.Kind == findings.Exit) {
			// Java answers our signal by exiting, for which libFuzzer blames the input.
			_ = os.Remove(filepath.Join(l.artifactDir(), string(artifact[1])))
			return nil
		}
		if report != nil {
			l.noteDenials(report, p.denied)
		}
		// libFuzzer starts with the empty input, but also blames it for a limit that it reaches between two others.
		empty := string(artifact[2]) == store.InputName(nil)
		if empty && report != nil && report.Exhausted() && lastCount(executionsLine, output) > 1 {
			if empty = false; !fuzzingLine.Match(output) { // its corpus alone is too much
				return err
			}
		}
		if l.noteArtifact(string(artifact[1]), report); empty && len(*p.denied) > 0 {
			l.Notify.Notef("libFuzzer cannot go on, because it starts with the empty input and that fails, perhaps for what the sandbox denied it")
			return nil
		} else if empty {
			l.Notify.Notef("libFuzzer cannot go on, because it starts with the empty input and that fails: fix that bug first; " +
				"if it is undefined behaviour that you accept, put `sanitizers: [address]` into the build section")
			return nil
		}
		_ = os.Remove(filepath.Join(l.corpusDir(), string(artifact[2]))) // there only if it was a seed
		if l.Once && report != nil && !report.Exhausted() {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

// runOnce runs one process of a job, and returns the end of its output.
func (l *libFuzzer) runOnce(ctx context.Context, job int, p process) ([]byte, error) {
	j := &l.jobs[job]
	l.mu.Lock()
	j.logged = 0
	if info, err := os.Stat(logPath(l.LogDir, p.name)); err == nil {
		j.logged = info.Size()
	}
	l.mu.Unlock()
	err := l.run(ctx, p)
	l.mu.Lock()
	defer l.mu.Unlock()
	output := l.output(job, keptOutput)
	j.logged, j.executions, j.edges = -1, j.executions+lastCount(executionsLine, output), max(j.edges, lastCount(edgesLine, output))
	return output, err
}
