package engines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"branchflip/internal/findings"
)

const (
	// mostInputs is how many inputs one process is given.
	mostInputs = 256
	// grace is the time that a process gets for starting and for reporting.
	grace = time.Minute
	// keptOutput is how much of the end of a process's output is searched for a report.
	keptOutput = 1 << 20
)

// Program is a fuzz binary or a launcher outside a campaign, contained as a fuzzer is.
// It is a findings.Program. Several goroutines may use it at once.
type Program struct {
	launcher
	// takesFile reports an AFL++ binary that is a libFuzzer harness.
	takesFile bool
	// symbolised maps bare stacks to reports, since symbols take ten times as long as a run.
	symbolised sync.Map
}

// NewProgram returns the options' Binary or Launcher. It has no use for their directories, Seeds and Jobs.
func NewProgram(o Options) (*Program, error) {
	if o.Binary == "" && len(o.Launcher) == 0 {
		return nil, errors.New("no fuzz binary")
	}
	if err := o.complete(); err != nil {
		return nil, err
	}
	p := &Program{launcher: launcher{Options: o}}
	if o.Name == AFL {
		code, err := os.ReadFile(o.Binary)
		if err != nil {
			return nil, err
		}
		p.takesFile = len(o.Target.Args) == 0 && bytes.Contains(code, []byte("LLVMFuzzerTestOneInput"))
	}
	return p, nil
}

// command returns the command line for some input files, which for an AFL++ binary are one.
func (p *Program) command(files ...string) (argv []string, readsStdin bool) {
	if p.Name == LibFuzzer {
		// These would repeat an input, or run it in other processes.
		return append(slices.DeleteFunc(p.libFuzzerCommand(), func(arg string) bool {
			return strings.HasPrefix(arg, "-runs=") || strings.HasPrefix(arg, "-jobs=")
		}), files...), false
	} else if p.takesFile {
		return []string{p.Binary, files[0]}, false
	}
	argv, readsStdin = []string{p.Binary}, true
	for _, arg := range p.Target.Args {
		argv, readsStdin = append(argv, strings.ReplaceAll(arg, "@@", files[0])), readsStdin && !strings.Contains(arg, "@@")
	}
	return argv, readsStdin
}

// Command returns a shell command that runs the input file "@@".
func (p *Program) Command() string {
	argv, readsStdin := p.command("@@")
	// The target's own variables may hold secrets, so only those that sanitizers and the loader read are shown.
	env := map[string]string{}
	maps.Copy(env, p.Target.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return !fuzzerSetting.MatchString(name) && name != "LD_LIBRARY_PATH" })
	if option := p.ignoreLeaks(); option != "" {
		env["ASAN_OPTIONS"] = joinOptions(env["ASAN_OPTIONS"], option)
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if name != "UBSAN_OPTIONS" {
			words = append(words, name+"="+findings.Quote(env[name]))
		}
	}
	if len(p.Launcher) > 0 {
		words, argv[0] = append([]string{"cd", findings.Quote(p.Dir), "&&"}, words...), p.Launcher[0]
	} else {
		words = append(words, "UBSAN_OPTIONS="+findings.Quote(joinOptions(undefinedIsFatal, env["UBSAN_OPTIONS"])))
	}
	return findings.CommandLine(words, argv, readsStdin)
}

// Reproduce runs one input in a process of its own. The report is nil if it passes.
func (p *Program) Reproduce(ctx context.Context, input []byte) (*findings.Report, error) {
	_, report, err := p.runInputs(ctx, [][]byte{input}, true)
	return report, err
}

// Denials runs one input in a process of its own, and returns what the sandbox denied it.
func (p *Program) Denials(ctx context.Context, input []byte) (denied []string, passed bool, err error) {
	_, report, err := p.runWithDenials(ctx, [][]byte{input}, true, &denied)
	return denied, report == nil && err == nil, err
}

// FirstFailure runs inputs, many to a process, until one fails. The report is nil if none does.
// It may be that of an earlier input with the same stack.
func (p *Program) FirstFailure(ctx context.Context, inputs [][]byte) (int, *findings.Report, error) {
	size := mostInputs
	if p.Name == AFL {
		size = 1
	}
	for done := 0; done < len(inputs); {
		batch := inputs[done:min(done+size, len(inputs))]
		at, report, err := p.runInputs(ctx, batch, len(p.Launcher) > 0)
		if report != nil && len(p.Launcher) == 0 {
			report, err = p.symbolise(ctx, batch[:at+1], report)
		}
		if report != nil || err != nil {
			return done + at, report, err
		}
		done += at + 1
	}
	return 0, nil, nil
}

// symbolise returns the full report of inputs whose last one has failed.
func (p *Program) symbolise(ctx context.Context, inputs [][]byte, bare *findings.Report) (*findings.Report, error) {
	key := fmt.Sprint(bare.Kind, bare.Frames)
	if known, ok := p.symbolised.Load(key); ok {
		return known.(*findings.Report), nil
	}
	_, report, err := p.runInputs(ctx, inputs, true)
	if report != nil && len(bare.Frames) > 0 {
		p.symbolised.Store(key, report)
	} else if report == nil && err == nil && bare.Kind != findings.Leak && !bare.Exhausted() {
		// A leak needs symbols to be suppressed, and a limit that is hit only once is the machine's doing.
		return bare, nil
	}
	return report, err
}

// cannotStart matches what the loader or a sanitizer prints before a program has seen its input.
var cannotStart = regexp.MustCompile(`: error while loading shared libraries: |: symbol lookup error: |' not found \(required by |` +
	`Shadow memory range interleaves|ReserveShadowMemoryRange failed|` +
	`ASan runtime does not come first|Sanitizer: failed to (read|parse) suppressions|ERROR: Flag parsing failed|^starting /.*: `)

// runInputs runs inputs in one process, and returns the index of the last that ran.
func (p *Program) runInputs(ctx context.Context, inputs [][]byte, symbols bool) (last int, _ *findings.Report, _ error) {
	return p.runWithDenials(ctx, inputs, symbols, new([]string))
}

// runWithDenials is runInputs, and adds what the process was denied to a list.
func (p *Program) runWithDenials(ctx context.Context, inputs [][]byte, symbols bool, denied *[]string) (last int, _ *findings.Report, _ error) {
	scratch, err := os.MkdirTemp("", "branchflip-inputs-")
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	files := make([]string, len(inputs))
	inputs, maxLen := slices.Clone(inputs), p.flag("max_len", 0)
	for i := range inputs {
		if maxLen > 0 { // as libFuzzer does by itself, and an AFL++ binary does not
			inputs[i] = inputs[i][:min(len(inputs[i]), maxLen)]
		}
		files[i] = filepath.Join(scratch, "input-"+strconv.Itoa(i))
		if err := os.WriteFile(files[i], inputs[i], 0o666); err != nil {
			return 0, nil, err
		}
	}
	argv, readsStdin := p.command(files...)
	run, limit := p.sanitized(slices.Insert(argv, 1, p.vm.briefArgs...)), p.timeout()
	run.denied = denied
	if run.forcedSanitizers = "symbolize=0"; symbols {
		run.forcedSanitizers = "symbolize=1"
	}
	if p.Name == LibFuzzer {
		run.argv, limit = append(run.argv, "-artifact_prefix="+scratch+"/"), limit*time.Duration(len(inputs))+grace
	} else if readsStdin {
		run.stdin = bytes.NewReader(inputs[0])
	}
	out, report, err := p.observe(ctx, run, scratch, limit)
	switch {
	case err == nil && p.Name == AFL && cannotStart.Match(out.text):
		return 0, nil, fmt.Errorf("%s cannot start:\n%s", p.Binary, lastLines(out.text))
	case err != nil || p.Name == AFL:
		return 0, report, err
	case out.started < 0: // whatever its status, for none of them has passed
		return 0, nil, fmt.Errorf("%s ended before it ran any input:\n%s%s", p.Binary, lastLines(out.text), p.containmentHint(*denied))
	case report != nil && out.finished && len(inputs) > 1: // as it exited, so any input may be to blame
		half := len(inputs) / 2
		if at, report, err := p.runInputs(ctx, inputs[:half], symbols); report != nil || err != nil {
			return at, report, err
		} else if at, report, err := p.runInputs(ctx, inputs[half:], symbols); report != nil || err != nil {
			return half + at, report, err
		}
	}
	return min(out.started, len(inputs)-1), report, nil
}

// observe runs a process for a limited time, and says how it failed, if it did.
func (p *Program) observe(ctx context.Context, run process, scratch string, limit time.Duration) (*transcript, *findings.Report, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	out := &transcript{started: -1}
	state, err := p.execute(limited, run, scratch, out)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	} else if err != nil {
		return nil, nil, err
	}
	if out.noteProgress(); state.Success() && limited.Err() == nil {
		return out, nil, nil
	} else if p.vm.refusal != nil && state.ExitCode() == 1 {
		if refusal := p.vm.refusal.Find(out.text); refusal != nil {
			return nil, nil, fmt.Errorf("%s stopped:\n%s", p.Binary, lastLines(refusal))
		}
	}
	report, status := findings.Parse(out.text), state.Sys().(syscall.WaitStatus)
	switch {
	case limited.Err() != nil && report == nil:
		report = findings.FromEnding(findings.Timeout, "it had to be stopped", out.text)
	case report != nil:
	case status.Signal() == syscall.SIGKILL: // no fault raises it, but the kernel sends it when memory runs out
		report = findings.FromEnding(findings.OutOfMemory, "it was killed", out.text)
	case status.Signaled():
		report = findings.FromSignal(status.Signal(), out.text)
	case p.Name == LibFuzzer: // a program with a main of its own may reject an input so
		report = findings.FromEnding(findings.Exit, state.String(), out.text)
	}
	if report != nil {
		p.noteDenials(report, run.denied)
	}
	return out, report, nil
}

// transcript keeps the end of a process's output, and how far libFuzzer got with its files.
type transcript struct {
	text     []byte
	started  int
	finished bool
}

func (t *transcript) Write(data []byte) (int, error) {
	if t.text = append(t.text, data...); len(t.text) > 2*keptOutput {
		t.noteProgress()
		t.text = slices.Delete(t.text, 0, len(t.text)-keptOutput)
	}
	return len(data), nil
}

var inputLine = regexp.MustCompile(`^.*/input-(\d{1,3})\n`)

func (t *transcript) noteProgress() {
	for rest := t.text; ; {
		var found bool
		if _, rest, found = bytes.Cut(rest, []byte("Running: /")); !found {
			break
		} else if m := inputLine.FindSubmatch(rest); m != nil {
			t.started, _ = strconv.Atoi(string(m[1]))
		}
	}
	t.finished = t.finished || bytes.Contains(t.text, []byte("*** NOTE: fuzzing was not performed"))
}

// Trial is a short run of libFuzzer.
type Trial struct {
	Executions int64
	// InitialEdges is libFuzzer's coverage after the corpus, and Edges at the end.
	InitialEdges, Edges int
	// Report is nil if it reached its limit. Input is nil if it failed outside an input, as it started or exited.
	Report *findings.Report
	Input  []byte
	Output []byte // the end of it
	// Denied says what the sandbox denied it, with the cures.
	Denied []string
}

var initedLine = regexp.MustCompile(`(?m)^#\d+\s+INITED cov: (\d{1,9})`)

// Fuzz runs libFuzzer until its first failure, a number of runs or a time, of which one may be 0
// for no limit. It adds to the corpus directory, which it creates. For a repeatable run, put -seed=1 in Args.
func (p *Program) Fuzz(ctx context.Context, corpus string, runs int, duration time.Duration) (*Trial, error) {
	if p.Name != LibFuzzer {
		return nil, fmt.Errorf("%s has no libFuzzer in it", p.Binary)
	}
	corpus, err := filepath.Abs(corpus)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "branchflip-trial-")
	defer func() { _ = os.RemoveAll(scratch) }()
	if err = errors.Join(err, os.MkdirAll(corpus, 0o777)); err != nil {
		return nil, err
	}
	options := p.Options
	if options.Dict, err = p.copyDictionary(scratch); err != nil { // which may have come with a new harness
		return &Trial{Report: findings.FromEnding(findings.Exit, err.Error(), nil), Output: []byte(err.Error())}, nil
	}
	run, limit := options.fuzzing(corpus, scratch), time.Hour
	run.denied = new([]string)
	if runs > 0 {
		run.argv = append(run.argv, fmt.Sprintf("-runs=%d", runs))
	}
	if duration > 0 {
		run.argv = append(run.argv, fmt.Sprintf("-max_total_time=%d", (duration+time.Second-1)/time.Second))
		limit = duration + 2*p.timeout() + grace
	}
	out, report, err := p.observe(ctx, run, scratch, limit)
	if err != nil {
		return nil, err
	}
	trial := &Trial{
		Executions: lastCount(executionsLine, out.text), InitialEdges: int(lastCount(initedLine, out.text)),
		Edges: int(lastCount(edgesLine, out.text)), Report: report, Output: out.text, Denied: *run.denied,
	}
	if artifact := artifactLine.FindSubmatch(out.text); artifact != nil && report != nil {
		trial.Input, _ = readPlain(filepath.Join(scratch, string(artifact[1])), 16*maxSeed) // the target may have removed it
	}
	return trial, nil
}
