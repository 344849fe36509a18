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
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"branchflip/runner"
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
}

func openLibFuzzer(o Options) (_ Engine, err error) {
	l := &libFuzzer{
		launcher: launcher{Options: o}, maxLen: leastMaxLen, graphSizes: make([]int64, o.Jobs),
		initial: map[string]bool{}, offered: map[string]bool{}, kept: map[string]bool{}, unread: map[int32]string{},
	}
	if err := os.MkdirAll(l.corpusDir(), 0o777); err != nil {
		return nil, err
	}
	err = o.startingSeeds(func(data []byte) error {
		name := contentName(data)
		if l.initial[name], l.maxLen = true, max(l.maxLen, len(data)); o.Binary == "" || l.condemned(name) {
			return nil
		}
		return place(filepath.Join(l.corpusDir(), name), data)
	})
	if err != nil {
		return nil, err
	}
	if l.inotify, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); err != nil {
		o.Notify(fmt.Sprintf("cannot tell which seeds libFuzzer reads (inotify: %v)", err))
	}
	return l, nil
}

func (l *libFuzzer) corpusDir() string   { return filepath.Join(l.Out, "corpus") }
func (l *libFuzzer) artifactDir() string { return filepath.Join(l.Out, "artifacts") }
func (l *libFuzzer) graphDir() string    { return filepath.Join(l.LogDir, "graphs") }

func (l *libFuzzer) graphPath(job int) string {
	return filepath.Join(l.graphDir(), fmt.Sprintf("mutations-%d.txt", job))
}

func (l *libFuzzer) Close() { _ = unix.Close(l.inotify) }

var fatalArtifacts = []string{"crash-", "leak-", "timeout-", "oom-"}

// condemned reports an input that has ended libFuzzer, and would do so at every start.
func (l *libFuzzer) condemned(name string) bool {
	return slices.ContainsFunc(fatalArtifacts, func(prefix string) bool {
		_, err := os.Stat(filepath.Join(l.artifactDir(), prefix+name))
		return err == nil
	})
}

func (l *libFuzzer) Offer(seed []byte) error {
	name := contentName(seed)
	if l.offered[name] || len(seed) == 0 {
		return nil
	}
	if l.offered[name] = true; l.condemned(name) {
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
	names, err := l.corpus.news(l.corpusDir())
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if path := filepath.Join(l.corpusDir(), name); l.initial[name] {
			entries = append(entries, Entry{path, Initial})
		} else if !l.offered[name] {
			entries = append(entries, Entry{path, Found})
		}
	}
	names, err = l.artifacts.news(l.artifactDir())
	for _, name := range names {
		if strings.HasPrefix(name, "crash-") || strings.HasPrefix(name, "leak-") {
			entries = append(entries, Entry{filepath.Join(l.artifactDir(), name), Crash})
		}
	}
	return entries, err
}

var progressLine = regexp.MustCompile(`(?m)^(?:#|stat::number_of_executed_units: )(\d{1,16})\s`)

func (l *libFuzzer) Stats() Stats {
	l.noteReads()
	stats := Stats{Offered: len(l.offered), Read: l.read}
	if l.Binary == "" {
		return stats
	}
	var executions int64
	for job := range l.Jobs {
		l.noteKept(job)
		if lines := progressLine.FindAllSubmatch(tail(l.logPath(jobName(job)), 8<<10), -1); lines != nil {
			n, _ := strconv.ParseInt(string(lines[len(lines)-1][1]), 10, 64)
			executions += n
		}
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

var artifactLine = regexp.MustCompile(`Test unit written to .*-([0-9a-f]{40})\n`)

// runJob starts libFuzzer again after each finding. Its -fork mode would do
// that too, but does not reload the corpus.
func (l *libFuzzer) runJob(ctx context.Context, job int) error {
	timeout := cmp.Or(l.Target.Timeout, runner.DefaultTimeout)
	p := process{
		name: jobName(job), read: l.Target.Preload, write: []string{l.corpusDir(), l.artifactDir(), l.graphDir()},
		env: []string{"LD_PRELOAD=" + strings.Join(l.Target.Preload, ":")},
		argv: slices.Concat([]string{
			l.Binary, "-artifact_prefix=" + l.artifactDir() + "/", "-mutation_graph_file=" + l.graphPath(job), "-close_fd_mask=3",
			"-print_final_stats=1", fmt.Sprintf("-max_len=%d", l.maxLen), fmt.Sprintf("-timeout=%d", (timeout+time.Second-1)/time.Second),
		}, l.Args, slices.DeleteFunc(slices.Clone(l.Target.Args), func(arg string) bool { return !strings.HasPrefix(arg, "-") }),
			[]string{l.corpusDir()}),
	}
	if !l.Target.NoSandbox { // LeakSanitizer stops the world with ptrace
		p.env = append(p.env, "LSAN_OPTIONS=detect_leaks=0")
	}
	for {
		var logged int64
		if info, err := os.Stat(l.logPath(p.name)); err == nil {
			logged = info.Size()
		}
		err := l.run(ctx, p)
		exit := (*exitError)(nil)
		if !errors.As(err, &exit) {
			return err
		} else if exit.state.Success() {
			return nil // the user gave it a limit of its own
		}
		info, statErr := os.Stat(exit.log)
		if statErr != nil {
			return err
		}
		artifact := artifactLine.FindSubmatch(tail(exit.log, min(info.Size()-logged, 64<<10)))
		if artifact == nil {
			return err
		}
		_ = os.Remove(filepath.Join(l.corpusDir(), string(artifact[1]))) // there only if it was a seed
		sleep(ctx, time.Second)
	}
}
