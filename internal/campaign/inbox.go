package campaign

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"branchflip/internal/engines"
)

// InboxName is a directory among the results. A campaign takes each file that appears there for a seed.
const InboxName = "inbox"

// readInbox offers the inbox's new files to the fuzzer, and returns them to be measured.
func (c *campaign) readInbox() (entries []engines.Entry, err error) {
	dir := filepath.Join(c.Results, InboxName)
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if c.received[file.Name()] || strings.HasPrefix(file.Name(), ".") { // which is still being written
			continue
		}
		c.received[file.Name()] = true
		entry := engines.Entry{Path: filepath.Join(dir, file.Name()), Kind: engines.Initial}
		if data, err := entry.Read(c.target.Config().MaxInput); err != nil {
			c.Notify.Notef("a seed in the inbox is left out: %v", err)
		} else if err := c.engine.Offer(data); err != nil {
			return nil, err
		} else {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}
