package engines

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"branchflip/internal/jvm"
	"branchflip/internal/project"
)

// jazzer fuzzes a class on the JVM.
func jazzer(o *Options, target project.Target) error {
	if err := jvm.Check(target.Classpath, target.Class); err != nil {
		return err
	}
	kit, err := jvm.FindKit(context.Background())
	if err != nil {
		return err
	}
	// The heap has to run out before libFuzzer's limit is reached, since only then is there a stack.
	heapMB := cmp.Or(o.flag("rss_limit_mb", o.Target.MemoryMB), defaultMemoryMB)
	o.LibFuzzerArgs = append(o.LibFuzzerArgs, "-rss_limit_mb="+strconv.Itoa(heapMB+jvmOverheadMB))
	o.Launcher, o.Dir, o.Contained = kit.Jazzer(target.Classpath, target.Class, heapMB), target.Dir, true
	if len(o.Target.Args) > 0 {
		o.Launcher, o.Target.Args = append(o.Launcher, "--target_args="+strings.Join(o.Target.Args, " ")), nil
	}
	o.Target.ReadPaths = slices.Concat(o.Target.ReadPaths, kit.Files(), target.Classpath)
	o.Target.Env["LC_ALL"] = jvm.Locale
	o.vm = virtualMachine{briefArgs: []string{jvm.QuickStart}, socketFailure: javaSocketFailure}
	return nil
}

var javaSocketFailure = regexp.MustCompile(`java\.net\.(SocketException: (Operation not permitted|Permission denied)|UnknownHostException)`)

// jvmOverheadMB is what the virtual machine and the fuzzer may use beside the heap.
const jvmOverheadMB = 1024
