package atomicfile

import (
	"fmt"
	"io"
	"os"
)

// Read returns a whole file, or an error if it has more than limit MiB. kind is what the file should be, such as "a config".
func Read(path string, limit int64, kind string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d MiB for %s", path, limit, kind)
	if info, err := f.Stat(); err == nil && info.Size() > limit<<20 {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(f, limit<<20+1)) // a pipe has no size
	if int64(len(data)) > limit<<20 {
		return nil, tooLarge
	}
	return data, err
}
