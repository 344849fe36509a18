package fuzzbench

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// pack makes a tar archive from lines such as "file NAME TEXT" and "link NAME TARGET".
func pack(lines string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	kinds := map[string]byte{"file": tar.TypeReg, "dir": tar.TypeDir, "link": tar.TypeSymlink, "hard": tar.TypeLink, "fifo": tar.TypeFifo}
	for line := range strings.Lines(lines) {
		fields := append(strings.Fields(line), "", "", "")
		header := &tar.Header{Typeflag: kinds[fields[0]], Name: fields[1], Linkname: fields[2], Mode: 0o6777}
		if fields[0] == "file" {
			header.Size, header.Linkname = int64(len(fields[2])), ""
		}
		if header.Typeflag != 0 && w.WriteHeader(header) == nil {
			_, _ = w.Write([]byte(fields[2])[:header.Size])
		}
	}
	_ = w.Close()
	return out.Bytes()
}

func compress(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

// unpackChecked unpacks beside a file named outside, and checks that nothing
// touched that file or leads out of the directory, whether or not unpacking failed.
func unpackChecked(t *testing.T, archive []byte) (string, error) {
	t.Helper()
	parent, _ := filepath.EvalSymlinks(t.TempDir())
	dir, outside := filepath.Join(parent, "top"), filepath.Join(parent, "outside")
	if err := errors.Join(os.Mkdir(dir, 0o777), os.WriteFile(outside, []byte("mine"), 0o666)); err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	err = (&unpacker{root: root, maxBytes: 64, maxFiles: 20}).unpack(t.Context(), bytes.NewReader(archive))

	entries, _ := os.ReadDir(parent)
	if text, _ := os.ReadFile(outside); len(entries) != 2 || string(text) != "mine" {
		t.Errorf("wrote outside: %v, %q", entries, text)
	}
	mine, _ := os.Stat(outside)
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if end, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(end+"/", dir+"/") {
			t.Errorf("%s leads to %s", path, end)
		}
		if info, err := entry.Info(); err == nil && (os.SameFile(info, mine) || info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0) {
			t.Errorf("%s is a hard link to the outside, or has the mode %v", path, info.Mode())
		}
		return nil
	})
	return dir, err
}

var unpackCases = []struct {
	name, entries, fails string
	want                 map[string]string // "" for a path that cannot be read
}{
	{name: "dots", entries: "file a/../../outside x", fails: "leads outside"},
	{name: "absolute", entries: "file /outside x", fails: "leads outside"},
	{name: "hard link out", entries: "hard a ../outside", fails: "hard link to a file outside"},
	{name: "size", entries: "file a " + strings.Repeat("x", 40) + "\nfile b " + strings.Repeat("x", 40), fails: "--max-mb"},
	{name: "count", entries: strings.Repeat("file a x\n", 21), fails: "--max-files"},
	{name: "implied directories count", entries: "file " + strings.Repeat("d/", 30) + "a x", fails: "--max-files"},
	{name: "depth", entries: "file " + strings.Repeat("d/", 200) + "a x", fails: "levels"},
	{name: "file over directory", entries: "dir a\nfile a x", fails: "is a directory"},
	{name: "link out", entries: "link a ../outside", want: map[string]string{"a": ""}},
	{name: "write through a link", entries: "link a ..\nfile a/outside x", want: map[string]string{"a/outside": "x"}},
	{name: "replace a link", entries: "link a ../outside\nfile a x", want: map[string]string{"a": "x"}},
	{name: "climb from a link", entries: "link d/up ..\nlink a d/up/../outside", want: map[string]string{"a": ""}},
	{name: "link inside a link", entries: "link a .\nlink a/b ../outside", want: map[string]string{"b": ""}},
	{name: "hard link moves a link", entries: "file outside x\nlink d/a ../outside\nhard b d/a", want: map[string]string{"b": "x"}},
	{name: "replacing spares hard links", entries: "file a x\nhard b a\nfile a y", want: map[string]string{"a": "y", "b": "x"}},
	{name: "the build's absolute links", entries: "link src/a /out/f\nlink b /src/g\nlink c /\nfile ./f x\nfile src/g y",
		want: map[string]string{"src/a": "x", "b": "y", "c/f": "x"}},
	{name: "foreign configs and pipes", entries: "file src/branchflip.yaml x\nlink branchflip.yaml a\nfile a x\nfifo p",
		want: map[string]string{"src/branchflip.yaml": "", "branchflip.yaml": "", "p": ""}},
}

func TestUnpack(t *testing.T) {
	for _, c := range unpackCases {
		t.Run(c.name, func(t *testing.T) {
			dir, err := unpackChecked(t, compress(pack(c.entries)))
			if (err == nil) != (c.fails == "") || err != nil && !strings.Contains(err.Error(), c.fails) {
				t.Fatalf("error %v, want %q", err, c.fails)
			}
			for name, want := range c.want {
				if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
					t.Errorf("%s holds %q, want %q", name, got, want)
				}
			}
		})
	}
}

func TestUnpackNoticesDamage(t *testing.T) {
	whole := compress(pack("file a hello"))
	for size := 1; size < len(whole); size++ {
		if _, err := unpackChecked(t, whole[:size]); err == nil || !strings.Contains(err.Error(), "copy it again") {
			t.Errorf("cut at %d: %v", size, err)
		}
	}
	whole[len(whole)-5]++ // the checksum
	if _, err := unpackChecked(t, whole); !errors.Is(err, gzip.ErrChecksum) {
		t.Errorf("wrong checksum: %v", err)
	}
}

func TestFailedImportLeavesNothing(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx            context.Context
		entries, fails string
	}{
		{t.Context(), "file a x\nfile ../b x", "leads outside"},
		{t.Context(), "file fuzzer \x7fELF", "no x86-64 program"},
		{cancelled, "file a x", "canceled"},
	} {
		archive, parent := filepath.Join(t.TempDir(), "a.tar"), t.TempDir()
		if err := os.WriteFile(archive, pack(c.entries), 0o666); err != nil {
			t.Fatal(err)
		}
		_, err := Import(c.ctx, archive, ImportOptions{Dir: filepath.Join(parent, "new")})
		if left, _ := os.ReadDir(parent); err == nil || !strings.Contains(err.Error(), c.fails) || len(left) > 0 {
			t.Errorf("error %v, want %q; left behind: %v", err, c.fails, left)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	for _, c := range unpackCases {
		f.Add(c.entries)
	}
	f.Add(string(compress(pack("file a x"))))
	f.Fuzz(func(t *testing.T, text string) {
		// Checksums stop most mutations of an archive, so mutate its description too.
		_, _ = unpackChecked(t, pack(text))
		_, _ = unpackChecked(t, []byte(text))
	})
}
