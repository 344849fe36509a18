package dotnet

import (
	"context"
	"fmt"
	"path/filepath"

	"branchflip/internal/hosted"
	"branchflip/internal/sandbox"
	"branchflip/internal/store"
)

// Name is the value of a target's key runtime.
const Name = "dotnet"

// Prepare is the hosted.Runtime that scores inputs on a program's assembly, and on those that it uses and that have portable PDBs.
func Prepare(ctx context.Context, target hosted.Target) (*hosted.Host, error) {
	files, err := programFiles(target.Program)
	if err != nil {
		return nil, err
	}
	kit, err := FindKit(ctx)
	if err != nil {
		return nil, err
	}
	key, err := store.Key(sources, files, kit.dir, filepath.Base(target.Program))
	if err != nil {
		return nil, err
	}
	rewritten, err := store.Cached(ctx, "dotnet/rewritten", key, func(dir string) error {
		return kit.run(ctx, sandbox.Limits{Read: files, Write: []string{dir}, NoSandbox: target.NoSandbox}, "rewrite", target.Program, dir)
	})
	if err != nil {
		return nil, err
	}
	host := &hosted.Host{
		Map: filepath.Join(rewritten, "map.json"), Command: append(kit.command("serve", target.Program, rewritten, target.Class), target.Args...),
		Env: environment(), Read: append(append(kit.Files(), rewritten), files...), Beside: files,
		OneShot: store.IsFile(filepath.Join(rewritten, "native")), // see Effects.CallsNativeCode
	}
	if target.MemoryMB > 0 {
		host.Env["DOTNET_GCHeapHardLimit"] = fmt.Sprintf("%x", target.MemoryMB<<20)
	}
	return host, nil
}
