// Prebuild compiles the fork server into the directory that package shim embeds.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"branchflip/runner/internal/shim"
)

func main() {
	if err := prebuild(filepath.Join("prebuilt", shim.FileName())); err != nil {
		log.Fatal(err)
	}
}

func prebuild(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	library, err := shim.Compile(context.Background())
	if err != nil {
		return err
	}
	stale, _ := filepath.Glob("prebuilt/*.so")
	for _, old := range stale {
		if err := os.Remove(old); err != nil {
			return err
		}
	}
	return os.WriteFile(path, library, 0o644)
}
