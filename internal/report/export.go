package report

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"branchflip/internal/store"
)

// The entries of a static site.
const (
	IndexName = "index.html"
	dataDir   = "data"
)

// CheckDestination reports a directory in which Export would replace what is not a report.
func CheckDestination(dir string) error {
	inUse, err := store.HasEntries(dir)
	if err != nil {
		return fmt.Errorf("%w; name a directory for the site", err)
	}
	if page, _ := os.ReadFile(filepath.Join(dir, IndexName)); inUse && !bytes.Contains(page, []byte(generator)) {
		return fmt.Errorf("%s holds files but no report that can be replaced: name a new or empty directory", dir)
	}
	return nil
}

// Export writes the report as a static site, replacing an earlier one. It tells
// progress of each file of a part.
func (r *Report) Export(ctx context.Context, dir string, progress func(part string, done, total int)) error {
	if err := CheckDestination(dir); err != nil {
		return err
	}
	exported := site{Name: r.name, Parts: r.known(), Exported: time.Now().UTC().Truncate(time.Second)}
	err := store.ReplaceDir(filepath.Join(dir, dataDir), func(data string) error {
		for n, p := range exported.Parts {
			if err := p.export(ctx, data, n, progress); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		_ = os.Remove(dir) // only if it is empty
		return err
	}
	return store.Write(filepath.Join(dir, IndexName), func(w io.Writer) error {
		return writePage(w, map[string]any{"site": exported})
	})
}

func (p *part) export(ctx context.Context, dir string, number int, progress func(string, int, int)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	all, err := p.list()
	if err != nil { // it is among the warnings, and the other parts are of use without it
		all = []resource{single(indexResource, "", failure(err))}
	}
	dir = filepath.Join(dir, strconv.Itoa(number))
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	done, total := 0, 0
	for _, res := range all {
		total += res.count
	}
	for _, res := range all {
		for i := range res.count {
			data, err := res.file(i)
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, filepath.Base(dataName(number, res.name, i))), data, 0o666); err != nil {
				return err
			}
			done++
			progress(p.Kind+" "+p.Path, done, total)
		}
	}
	return nil
}
