package builder

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"branchflip/internal/config"
	"branchflip/internal/sandbox"
	"branchflip/internal/toolchain"
)

var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.:=~-]*$`)

// Export writes a recipe's sources to a directory that is to be the $SRC of one of OSS-Fuzz's images, with a
// build.sh that leaves a fuzzer in $OUT. It returns the packages that the project's Dockerfile installs.
func Export(recipe Recipe, fuzzer, dir string) (packages []string, err error) {
	if recipe, err = checked(recipe); err != nil {
		return nil, err
	}
	if recipe.System == config.Library {
		return nil, errors.New("a build with the key library cannot be exported: give the target a command that links its harness with $LIB_FUZZING_ENGINE")
	}
	recipe.Helper = ""
	j, err := newJob(recipe, LibFuzzer, Options{Dir: dir, Contained: true})
	if err != nil {
		return nil, err
	}
	how := methodOf(recipe)
	if err := how.gather(j); err != nil {
		return nil, err
	} else if err := j.addOverlays(); err != nil {
		return nil, err
	}
	var script strings.Builder
	script.WriteString("#!/bin/bash -eu\n")
	sources := j.options.Dir
	if p, is := how.(*ossFuzz); is {
		j.tree.entries["project-build.sh"] = j.tree.entries["build.sh"]
		for _, name := range slices.Sorted(maps.Keys(p.env)) {
			// These may refer to other variables, as in PATH=/opt/bin:${PATH}.
			script.WriteString(exportLine(name, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$(", `\$(`).Replace(p.env[name])+`"`))
		}
		workdir, _ := filepath.Rel(containerSrc, p.workdir)
		fmt.Fprintf(&script, "%smkdir -p \"$SRC\"/%s\ncd \"$SRC\"/%[2]s\nbash -eux \"$SRC/project-build.sh\"\n", exportedEnv(recipe), toolchain.Quote(workdir))
		packages = slices.DeleteFunc(p.packages, func(name string) bool { return !packageName.MatchString(name) })
	} else {
		// The image's $SRC has other things in it.
		sources = filepath.Join(sources, "project")
		script.WriteString("tools=$SRC/branchflip\nexport SRC=$SRC/project\ncd \"$SRC\"\n" + exportedEnv(recipe) + ownBuild(recipe, fuzzer))
		if err := os.CopyFS(filepath.Join(j.options.Dir, "branchflip"), CMakeModule()); err != nil {
			return nil, err
		}
	}
	if sources, err = realDir(sources); err != nil {
		return nil, err
	} else if err := j.tree.write(sources, false); err != nil {
		return nil, err
	}
	path := filepath.Join(j.options.Dir, "build.sh")
	_ = os.Remove(path) // the project's own, which may be a link
	return packages, os.WriteFile(path, []byte(script.String()), 0o777)
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func exportLine(name, value string) string {
	if !variableName.MatchString(name) || sandbox.NamedLikeKey(name) {
		return ""
	}
	return "export " + name + "=" + value + "\n"
}

// exportedEnv leaves the compilers to the image's fuzzer, and adds to its flags.
func exportedEnv(r Recipe) (lines string) {
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		switch value := toolchain.Quote(r.Env[name]); name {
		case "CC", "CXX", "PATH":
		case "CFLAGS", "CXXFLAGS":
			lines += exportLine(name, `"$`+name+` "`+value)
		default:
			lines += exportLine(name, value)
		}
	}
	return lines
}

// ownBuild returns the commands of a project that knows nothing of $OUT.
func ownBuild(r Recipe, fuzzer string) string {
	commands := "FUZZ_TEST_CFLAGS='' FUZZ_TEST_CXXFLAGS='' FUZZ_TEST_LDFLAGS=$LIB_FUZZING_ENGINE bash -ec " + toolchain.Quote(r.Command) + "\n"
	if r.System == config.CMake {
		commands = `cmake -S "$SRC" -B "$WORK/cmake" -DCMAKE_MODULE_PATH="$tools" -DBUILD_SHARED_LIBS=OFF ` + toolchain.Quote(r.CMakeArgs...)
		commands += "\ncmake --build \"$WORK/cmake\" --parallel \"$(nproc)\" --target " + toolchain.Quote(fuzzer) + "\n"
	}
	return commands + fmt.Sprintf(`[ -e "$OUT"/%s ] || cp "$(find "$WORK" "$SRC" -type f -name %[1]s -perm -u+x -print -quit)" "$OUT"`+"\n", toolchain.Quote(fuzzer))
}
