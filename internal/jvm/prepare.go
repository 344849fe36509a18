package jvm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/hosted"
	"branchflip/internal/store"
)

// Check says what a target lacks.
func Check(classpath []string, class string) error {
	if len(classpath) == 0 || class == "" {
		return errors.New("a jvm target needs the keys classpath, with its jars and directories of classes, and class, which has fuzzerTestOneInput")
	}
	for _, entry := range classpath {
		if strings.Contains(entry, ":") {
			return fmt.Errorf("the classpath's entry %s has a colon, which Java cannot take: list each entry by itself, or rename it", entry)
		} else if !store.Exists(entry) {
			return fmt.Errorf("the classpath's entry %s does not exist: build it, or correct the path", entry)
		}
	}
	return nil
}

// Prepare is the hosted.Runtime that rewrites a classpath, and runs a class on it that has fuzzerTestOneInput.
func Prepare(ctx context.Context, target hosted.Target) (*hosted.Host, error) {
	if err := Check(target.Classpath, target.Class); err != nil {
		return nil, err
	}
	kit, err := FindKit(ctx)
	if err != nil {
		return nil, err
	}
	own, err := kit.ownClasspath(ctx)
	if err != nil {
		return nil, err
	}
	rewritten, err := kit.rewrite(ctx, own, target.Classpath)
	if err != nil {
		return nil, err
	}
	// The original classpath follows the rewritten classes, for its resources.
	classpath := append([]string{filepath.Join(rewritten, "classes.jar")}, target.Classpath...)
	return &hosted.Host{
		Map: filepath.Join(rewritten, "map.json"),
		Command: slices.Concat(kit.java(target.MemoryMB),
			[]string{QuickStart, "-cp", Path(own...), "branchflip.Host", Path(classpath...), target.Class}, target.Args),
		Env:  map[string]string{"LC_ALL": Locale},
		Read: slices.Concat(kit.Files(), own[:1], classpath),
		// Only one class loader can load a native library, whose state is the process's anyway.
		OneShot: store.Exists(filepath.Join(rewritten, "native")),
	}, nil
}

// rewrite returns the directory with a classpath's rewritten classes and their map.
func (k Kit) rewrite(ctx context.Context, own, classpath []string) (string, error) {
	var files []string
	for _, entry := range classpath {
		if !store.IsDir(entry) {
			files = append(files, entry)
			continue
		}
		err := fs.WalkDir(os.DirFS(entry), ".", func(name string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() && strings.HasSuffix(name, ".class") {
				files = append(files, filepath.Join(entry, name))
			}
			return err
		})
		if err != nil {
			return "", fmt.Errorf("reading the classpath's entry %s: %w", entry, err)
		}
	}
	key, err := store.Key(sources, files, fmt.Sprint(k.major)) // a jar may have classes for each release
	if err != nil {
		return "", fmt.Errorf("reading the classpath: %w", err)
	}
	return store.Cached(ctx, "jvm/targets", key, func(dir string) error {
		return k.run(ctx, slices.Concat([]string{k.Tool("java"), QuickStart, "-cp", Path(own...), "branchflip.Rewriter", dir}, classpath)...)
	})
}
