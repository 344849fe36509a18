package engines

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"branchflip/internal/store"
)

// peer is the instance that we pose as. AFL++ reads a peer's queue by counting:
// the ids must start at 0 and have no gap, and nothing else may lie there.
//
// There is no is_main_node in it. A lone fuzzer that sees no main promotes
// itself, and then imports several times as often as a secondary does.
const peer = "addseeds"

const maxSeedID = 999_999

var (
	seedName     = regexp.MustCompile(`^id:(\d{6})(?:,sha1:(\w+))?`)
	importedName = regexp.MustCompile(`sync:` + peer + `,src:(\d+)`)
)

type afl struct {
	launcher
	program   string
	instances map[string]bool
	watchers  map[string]*watcher // by directory
	nextID    int
	offered   map[string]bool // by content name
	kept      map[string]bool // by our id
}

func openAFL(o Options) (_ Engine, err error) {
	a := &afl{
		launcher: launcher{Options: o}, watchers: map[string]*watcher{},
		instances: map[string]bool{}, offered: map[string]bool{}, kept: map[string]bool{},
	}
	if o.Binary != "" {
		if a.program, err = exec.LookPath("afl-fuzz"); err != nil {
			return nil, errors.New("afl-fuzz is not on the PATH: install AFL++ (Debian: apt-get install afl++)")
		}
	}
	if err := os.MkdirAll(a.seedDir(), 0o777); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(a.seedDir())
	for _, entry := range entries {
		m := seedName.FindStringSubmatch(entry.Name())
		if m == nil || m[1] != fmt.Sprintf("%06d", a.nextID) || entry.IsDir() {
			return nil, fmt.Errorf("%s has %s where id:%06d is due, so AFL++ would miss seeds: rename or remove it", a.seedDir(), entry.Name(), a.nextID)
		}
		a.nextID, a.offered[m[2]] = a.nextID+1, true
	}
	return a, err
}

func (a *afl) seedDir() string { return filepath.Join(a.Out, peer, "queue") }

func (a *afl) Close() {}

func (a *afl) Offer(seed []byte) error {
	name := store.InputName(seed)
	if a.offered[name] || len(seed) == 0 || len(seed) > maxSeed || a.nextID > maxSeedID {
		return nil
	}
	if err := place(filepath.Join(a.seedDir(), fmt.Sprintf("id:%06d,sha1:%s", a.nextID, name)), seed); err != nil {
		return err
	}
	a.nextID, a.offered[name] = a.nextID+1, true
	return nil
}

// OfferCrash has AFL++ file the input among its own crashes, where tools such as FuzzBench look.
func (a *afl) OfferCrash(input []byte) error { return a.Offer(input) }

func (a *afl) Poll() (entries []Entry, err error) {
	dirs, err := os.ReadDir(a.Out)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		if dir.Type().IsRegular() || dir.Name() == peer || strings.HasPrefix(dir.Name(), ".") {
			continue
		}
		a.instances[dir.Name()] = true
		// Resuming renames crashes to crashes.DATE.
		parts, _ := os.ReadDir(filepath.Join(a.Out, dir.Name()))
		if _, err := os.Stat(filepath.Join(a.Out, dir.Name(), "queue")); errors.Is(err, fs.ErrPermission) && dir.Name() != "lost+found" {
			return nil, fmt.Errorf("%w; run as the same user as the fuzzer", err)
		}
		for _, part := range parts {
			if part.Name() == "queue" || strings.HasPrefix(part.Name(), "crashes") {
				fresh, err := a.pollDir(filepath.Join(a.Out, dir.Name(), part.Name()))
				if err != nil {
					return nil, err
				}
				entries = append(entries, fresh...)
			}
		}
	}
	return entries, nil
}

func (a *afl) pollDir(dir string) (entries []Entry, err error) {
	if a.watchers[dir] == nil {
		a.watchers[dir] = &watcher{}
	}
	names, err := a.watchers[dir].newFiles(dir)
	for _, name := range names {
		kind, imported := Found, importedName.FindStringSubmatch(name)
		switch {
		case name == "README.txt":
			continue
		case filepath.Base(dir) != "queue":
			kind = Crash
		case imported != nil:
			a.kept[imported[1]] = true
		case strings.Contains(name, ",orig:") && !strings.Contains(name, ",src:"):
			kind = Initial
		}
		entries = append(entries, Entry{Path: filepath.Join(dir, name), Kind: kind})
	}
	return entries, err
}

func (a *afl) Stats() Stats {
	stats := Stats{Offered: a.nextID, Kept: new(len(a.kept))}
	var executions int64
	for name := range a.instances {
		if counter := readSmall(a.Out, name, ".synced", peer); len(counter) == 4 {
			stats.Read = max(stats.Read, min(int(binary.NativeEndian.Uint32(counter)), a.nextID))
		}
		if n, ok := statsField(readSmall(a.Out, name, "fuzzer_stats"), "execs_done"); ok {
			executions, stats.Executions = executions+n, &executions
		}
	}
	stats.Read = max(stats.Read, len(a.kept)) // the counter is written after a pass
	return stats
}

// statsField finds a count in the text of fuzzer_stats.
func statsField(text []byte, key string) (int64, bool) {
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key && strings.HasSuffix(value, "\n") {
			n, err := strconv.ParseUint(strings.TrimSpace(value), 10, 56)
			return int64(n), err == nil
		}
	}
	return 0, false
}

// aflSettings are for a machine that the user may not reconfigure, and for prompt imports.
var aflSettings = []string{
	"AFL_NO_UI=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1", "AFL_NO_AFFINITY=1",
	"AFL_SYNC_TIME=1", "AFL_IMPORT_FIRST=1",
}

func (a *afl) Run(ctx context.Context) error {
	if a.Binary == "" {
		return waitAttached(ctx, a.Options)
	}
	seeds := filepath.Join(a.LogDir, ".seeds")
	if err := errors.Join(os.RemoveAll(seeds), os.MkdirAll(seeds, 0o777)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(seeds) }()
	if err := a.startingSeeds(func(data []byte) error { return os.WriteFile(filepath.Join(seeds, store.InputName(data)), data, 0o666) }); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for job := range a.Jobs {
		group.Go(func() error { return a.runInstance(ctx, job, seeds) })
	}
	return group.Wait()
}

func (a *afl) runInstance(ctx context.Context, job int, seeds string) error {
	// -M changes how AFL++ fuzzes, so a lone instance goes without.
	name, role := "default", []string{}
	if job > 0 {
		name = fmt.Sprintf("secondary%d", job)
		role = []string{"-S", name}
	} else if a.Jobs > 1 {
		role = []string{"-M", name}
	}
	dir := filepath.Join(a.Out, name)
	if err := errors.Join(os.MkdirAll(dir, 0o700), awaitUnused(ctx, dir)); err != nil {
		return err
	}
	input := seeds
	if resume, err := prepareResume(dir); err != nil {
		return err
	} else if resume {
		input = "-"
	}
	env := slices.Clone(aflSettings)
	if len(a.Target.Preload) > 0 {
		env = append(env, "AFL_PRELOAD="+strings.Join(a.Target.Preload, ":"))
	}
	if length := a.flag("max_len", 0); length > 0 {
		env = append(env, fmt.Sprint("AFL_INPUT_LEN_MAX=", length))
	}
	if a.CmpLog != "" && job == 0 && !slices.Contains(a.Args, "-c") { // one instance shares what it solves
		role = append(role, "-c", a.CmpLog)
	}
	if a.Dict != "" {
		role = append(role, "-x", a.Dict)
	}
	return a.run(ctx, a.aflSanitizers(process{
		name: "afl-" + name, env: env, read: []string{a.Out, seeds}, write: []string{dir},
		argv: slices.Concat([]string{a.program, "-i", input, "-o", a.Out}, role, a.Args, []string{"--", a.Binary}, a.Target.Args),
	}))
}

// awaitUnused gives the fuzzer of a campaign that was killed the time to end.
func awaitUnused(ctx context.Context, dir string) error {
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	unlock, err := store.Lock(limited, dir)
	switch {
	case err == nil:
		unlock()
	case ctx.Err() != nil:
		return nil
	case limited.Err() != nil:
		return fmt.Errorf("AFL++ is running in %s already: join it with --attach, or stop it", dir)
	}
	return err
}

// prepareResume reports whether an instance has work to go on from. AFL_AUTORESUME
// would go by fuzzer_stats, which a kill can leave missing or empty.
func prepareResume(dir string) (bool, error) {
	stats := filepath.Join(dir, "fuzzer_stats")
	if _, whole := statsField(readSmall(stats), "execs_done"); !whole {
		if err := os.Remove(stats); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	for _, queue := range []string{"queue", "_resume"} {
		entries, _ := os.ReadDir(filepath.Join(dir, queue))
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.Contains(e.Name(), ",src:") }) {
			return true, nil
		}
	}
	// It will start afresh, and so would delete any crashes.
	crashes, _ := os.ReadDir(filepath.Join(dir, "crashes"))
	if len(crashes) > 0 {
		return true, nil
	}
	return false, errors.Join(os.RemoveAll(stats), os.RemoveAll(filepath.Join(dir, "_resume")))
}
