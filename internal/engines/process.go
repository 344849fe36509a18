package engines

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"branchflip/internal/sandbox"
	"branchflip/internal/toolchain"
)

// launcher starts a fuzzer's processes.
type launcher struct {
	Options
	announce sync.Once
	told     sync.Map // the denials that Notify has had
}

// process is one process of a fuzzer, or of its target alone.
type process struct {
	name        string // of its log
	argv, env   []string
	read, write []string // what it needs besides the target's files
	// sanitizers has the sanitizers' options that the user may override, and forcedSanitizers those that they may not.
	sanitizers, forcedSanitizers string
	ownSanitizers                map[string]string // more of the first, by variable
	stdin                        io.Reader
	denied                       *[]string // gets what the sandbox denies it
}

func logPath(dir, name string) string { return filepath.Join(dir, name+".log") }

// run runs a process until it or ctx ends. A fuzzer that ends well has reached a limit that the user gave it.
func (l *launcher) run(ctx context.Context, p process) error {
	scratch := filepath.Join(l.LogDir, "."+p.name+"-scratch")
	_ = os.RemoveAll(scratch) // of a run that was killed
	if err := os.MkdirAll(scratch, 0o777); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	log, err := os.OpenFile(logPath(l.LogDir, p.name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	start, _ := log.Seek(0, io.SeekEnd) // at worst, earlier runs are quoted too
	p.denied = cmp.Or(p.denied, new([]string))
	state, err := l.execute(ctx, p, scratch, log)
	if ctx.Err() != nil {
		return nil
	} else if err != nil || state.Success() {
		return err
	}
	return fmt.Errorf("the fuzzer stopped (%v). The end of %s:\n%s%s", state, log.Name(), lastLines(tail(log.Name(), start, 16<<10)), l.containmentHint(*p.denied))
}

// containmentHint names the usual reason why a harness starts elsewhere but not here.
func (o *Options) containmentHint(denied []string) string {
	if len(denied) > 0 {
		return "\nBefore that, " + strings.Join(denied, "; ") + "."
	} else if o.Name != LibFuzzer || len(o.Launcher) > 0 && !o.Contained {
		return ""
	}
	return "\nIt runs in an empty directory. If it needs files, name them by full paths and list them under the target's key read_paths."
}

// execute runs a process, contained if it can be, and leaves none of its descendants behind.
func (l *launcher) execute(ctx context.Context, p process, scratch string, output io.Writer) (*os.ProcessState, error) {
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = scratch, l.environment(scratch, p), p.stdin, output, output
	limits := sandbox.Limits{Fuzzer: true, FixAddresses: true, Target: l.Binary, Read: append(l.targetFiles(), p.read...), Write: append(p.write, scratch)}
	limits.Denied = func(denial string) {
		if l.vm.isRoutine(denial) {
			return
		}
		*p.denied = append(*p.denied, denial)
		if _, known := l.told.LoadOrStore(denial, true); !known && l.NotifyDenied != nil {
			l.NotifyDenied.Notef("warning: %s", denial)
		} else if !known {
			l.Notify.Notef("%s", denial)
		}
	}
	notice := "the fuzzer's executions are contained: no network, none of your environment, writes only to its own output; not limited: " + sandbox.FuzzerGaps()
	if len(l.Launcher) > 0 && !l.Contained { // a virtual machine needs sockets and files all over the system
		cmd.Dir, limits.NoSandbox, notice = l.Dir, true, "a launcher's executions are NOT contained"
	} else if l.Target.NoSandbox {
		limits.NoSandbox, notice = true, "the fuzzer's executions are NOT contained (--no-sandbox)"
	} else if _, err := sandbox.Check(); err != nil {
		return nil, err
	}
	l.announce.Do(func() { l.Notify.Notef("%s", notice) })
	if err := sandbox.Run(ctx, cmd, limits); cmd.ProcessState == nil {
		return nil, err
	}
	return cmd.ProcessState, nil
}

// targetFiles lists what the fuzz binary may read, besides the neighbours that the sandbox hands it.
func (l *launcher) targetFiles() []string {
	home := filepath.Dir(l.Binary)
	files := slices.Concat([]string{l.Binary, l.CmpLog, l.Dict, filepath.Join(home, "lib")}, symbolizerFiles(),
		l.Target.Preload, l.Target.ReadPaths, filepath.SplitList(l.Target.Env["LD_LIBRARY_PATH"]))
	neighbours, _ := os.ReadDir(home)
	for _, entry := range neighbours {
		if strings.HasSuffix(entry.Name(), ".so") || strings.Contains(entry.Name(), ".so.") {
			files = append(files, filepath.Join(home, entry.Name()))
		}
	}
	for _, arg := range slices.Concat(l.Args, l.LibFuzzerArgs, l.Target.Args) {
		if path := arg[strings.IndexByte(arg, '=')+1:]; filepath.IsAbs(path) {
			files = append(files, path)
		}
	}
	return files
}

// tail returns the last bytes of a file that lie beyond an offset, or nothing.
func tail(path string, offset, most int64) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	size, _ := f.Seek(0, io.SeekEnd)
	data, _ := io.ReadAll(io.NewSectionReader(f, max(offset, size-most), most))
	return data
}

// stackLine matches what would crowd out the words before a sanitizer's report.
var stackLine = regexp.MustCompile(`^\s+#\d+ 0x|^AddressSanitizer|^=+$`)

func lastLines(output []byte) string {
	lines := strings.Split(toolchain.PlainText(string(output[max(0, len(output)-16<<10):])), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" || stackLine.MatchString(line) })
	return "  " + strings.Join(lines[max(0, len(lines)-8):], "\n  ")
}
