package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"
)

// neighbours are the files beside a program and below those, which a harness may take for its data.
// The directory can be a whole project or dataset, so they are handed over one by one, and some never.
type neighbours struct {
	dirs     []string    // the program's, and that of a link to it
	readers  fs.FileMode // who may read the program
	keyFiles []string
}

// withheld matches the names of hidden files, of keys, of our configs and of the files that hold ground truths.
var withheld = regexp.MustCompile(`(?i)^\.|(^|[^a-z])((api|private|secret)?keys?|secrets?|token|passw(or)?ds?|credentials?)([^a-z]|$)|` +
	`^id_[a-z0-9]+$|^branchflip.*\.ya?ml$|^(train|test|preflight|question-stats-\d+)\.json$|\.(env|pem|p12|pfx|jks|jsonl|parquet)(\.|$)`)

func neighboursOf(program string, h host) neighbours {
	n := neighbours{keyFiles: h.KeyFiles}
	info, err := os.Stat(program)
	if err != nil {
		return n
	}
	n.readers = info.Mode() & 0o044
	real, _ := filepath.EvalSymlinks(program) // it was there just now
	home, _ := filepath.EvalSymlinks(h.Home)  // there may be none
	for _, path := range []string{program, real} {
		// A home directory, what is above one, and /tmp do not belong to one program.
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && dir != "/" && !below(dir, home) && !slices.Contains(temporary, dir) {
			n.dirs = append(n.dirs, dir)
		}
	}
	return n
}

// open returns a descriptor for reading a path without links, or -1 if it is not to be had.
func (n neighbours) open(path string, need Access, flags uint64) int {
	at := slices.IndexFunc(n.dirs, func(dir string) bool { return below(dir, path) })
	if at < 0 || need != Read || slices.Contains(n.keyFiles, path) {
		return -1
	}
	// A private directory keeps all below it private, such as another run's files if $TMPDIR is here.
	for step := path; step != n.dirs[at]; step = filepath.Dir(step) {
		info, err := os.Lstat(step)
		if err != nil || withheld.MatchString(info.Name()) || !info.Mode().IsRegular() && !info.IsDir() || info.Mode()&n.readers != n.readers {
			return -1
		}
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_CLOEXEC | flags&(unix.O_DIRECTORY|unix.O_NONBLOCK), Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return -1
	}
	return fd
}
