package python

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"branchflip/internal/sandbox"
	"branchflip/internal/toolchain"
)

// An installation is the interpreter behind python3, which may be a script or a link in a virtual environment.
type installation struct {
	Program, Home string
	// Files are its standard library and the shared libraries that this loads.
	Files []string
}

const describeInstallation = `
import json, os, sys
for module in "zlib", "bz2", "lzma", "hashlib":
    try: __import__(module)
    except ImportError: pass
mapped = {line.split(None, 5)[-1].rstrip("\n") for line in open("/proc/self/maps", errors="replace") if ".so" in line}
program = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
print(json.dumps({"Program": program, "Home": sys.base_prefix + ":" + sys.base_exec_prefix, "Files": sys.path + sorted(mapped)}))
`

var find = sync.OnceValues(findInstallation)

func findInstallation() (python installation, err error) {
	if _, err := sandbox.Check(); err != nil {
		return python, errors.New("a model's Python program runs only contained, even with --no-sandbox, and this kernel cannot contain it; see branchflip doctor")
	}
	program, err := toolchain.Find("python3", "python3")
	if err != nil {
		return python, fmt.Errorf("running a model's Python program: %w", err)
	}
	cmd := exec.Command(program, "-I", "-S", "-c", describeInstallation)
	cmd.Env = sandbox.KeylessEnviron()
	output, err := cmd.Output()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	} else if err == nil {
		err = json.Unmarshal(output, &python)
	}
	if err != nil {
		return python, fmt.Errorf("%s does not work; put a Python 3.8 or later first on PATH: %w", program, err)
	}
	return python, nil
}

func (i installation) environment() []string {
	return []string{"PYTHONHOME=" + i.Home, "PYTHONHASHSEED=0", "PYTHONUTF8=1", "TZ=UTC", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")}
}

// Check returns the error that every Run would, so that a long job can tell before it starts.
func Check(ctx context.Context) error {
	_, err := Run(ctx, "", 0)
	return err
}
