package dotnet

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/internal/sandbox"
	"branchflip/internal/store"
	"branchflip/internal/toolchain"
)

//go:embed csharp driver/driver.c
var sources embed.FS

// ownAssembly is what the directory csharp compiles to.
const ownAssembly = "Branchflip.Host.dll"

const invariant = "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"

// environment lets .NET start in the sandbox, and makes it behave the same on every machine.
func environment() map[string]string {
	return map[string]string{
		invariant: "1", "DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY": "0",
		"DOTNET_EnableDiagnostics":     "0", // it listens on a socket
		"DOTNET_EnableWriteXorExecute": "0", // it maps a file far larger than a run may have
		"DOTNET_gcConcurrent":          "0",
	}
}

// Kit is an SDK with our own assembly, compiled by it.
type Kit struct {
	SDK
	dir string
}

// FindCecil returns the path of Mono.Cecil, the library that rewrites assemblies.
func FindCecil() (string, error) {
	home, _ := os.UserHomeDir()
	for _, path := range []string{
		os.Getenv("BRANCHFLIP_CECIL"),
		filepath.Join(newest(filepath.Join(home, ".nuget", "packages", "mono.cecil")), "lib", "netstandard2.0", "Mono.Cecil.dll"),
		filepath.Join(newest("/usr/lib/mono/gac/Mono.Cecil"), "Mono.Cecil.dll"),
	} {
		if filepath.IsAbs(path) && store.IsFile(path) {
			return path, nil
		}
	}
	return "", &toolchain.Missing{
		What:     "Mono.Cecil 0.11 is not installed",
		Packages: "the package libmono-cecil-private-cil, or restore NuGet's Mono.Cecil in any project, or put the full path of its .dll in $BRANCHFLIP_CECIL",
	}
}

// FindKit compiles our assembly into the cache, unless it is there.
func FindKit(ctx context.Context) (kit Kit, err error) {
	if kit.SDK, err = FindSDK(); err != nil {
		return kit, err
	}
	cecil, err := FindCecil()
	if err != nil {
		return kit, err
	}
	key, err := store.Key(sources, []string{cecil}, kit.Version, kit.framework)
	if err != nil {
		return kit, err
	}
	kit.dir, err = store.Cached(ctx, "dotnet/host", key, func(dir string) error {
		settings := fmt.Sprintf(`{"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": %q}}}`, filepath.Base(kit.framework))
		err := errors.Join(os.CopyFS(dir, sources), copyFile(cecil, dir),
			store.WriteBytes(filepath.Join(dir, strings.TrimSuffix(ownAssembly, "dll")+"runtimeconfig.json"), []byte(settings)))
		if err != nil {
			return err
		}
		// Debian's Cecil was compiled for Mono, whose assemblies the framework answers for.
		args := []string{"-optimize", "-nowarn:1701", `-reference:"` + cecil + `"`, `-out:"` + filepath.Join(dir, ownAssembly) + `"`}
		if err := kit.Compile(ctx, append(args, filesIn(filepath.Join(dir, "csharp"), ".cs")...)...); err != nil {
			return fmt.Errorf("compiling the host with the SDK in %s and with %s: %w", kit.Root, cecil, err)
		}
		return nil
	})
	return kit, err
}

// command returns the command line of one of the commands in Program.cs.
func (k Kit) command(args ...string) []string {
	return append([]string{k.Program(), filepath.Join(k.dir, ownAssembly)}, args...)
}

// Files lists what a command of ours reads. conda-forge keeps the C++ library in the directory above the root.
func (k Kit) Files() []string {
	return append(filesIn(filepath.Dir(k.Root), ".so.1", ".so.6"), k.Root, k.dir)
}

// run runs one of our commands, within limits that get the kit's files added.
func (k Kit) run(ctx context.Context, limits sandbox.Limits, args ...string) error {
	argv := k.command(args...)
	cmd := exec.Command(argv[0], argv[1:]...)
	for name, value := range environment() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	limits.Read = slices.Concat(limits.Read, k.Files())
	return sandbox.RunQuietly(ctx, cmd, limits)
}
