package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/sandbox"
)

func TestARunHasItsOwnTemporaryDirectories(t *testing.T) {
	name := fmt.Sprint("branchflip-test-", os.Getpid())
	hosts := []string{cctest.WriteFile(t, "/tmp", name, "host"), cctest.WriteFile(t, "/var/tmp", name, "host"), cctest.WriteFile(t, "/dev/shm", name, "host")}
	t.Cleanup(func() {
		for _, path := range hosts {
			if data, _ := os.ReadFile(path); string(data) != "host" || os.Remove(path) != nil {
				t.Errorf("the host's %s holds %q", path, data)
			}
		}
	})
	test := func(t *testing.T, target *Target) {
		for range 2 { // the second run must find nothing of the first
			if r := mustRun(t, target, "use "+name); said(r) != "done" || len(r.Denied) > 0 {
				t.Fatalf("got %q, %q", said(r), r.Denied)
			}
		}
		if got := said(mustRun(t, target, "through "+hosts[0])); got != "refused" {
			t.Errorf("a link to the host's file: %s", got)
		}
	}
	program := cctest.Newest().Compile(t, "testdata/files.c", "-fsanitize=fuzzer")
	eachWay(t, Config{Program: program, Workers: 1}, test)
	eachWay(t, Config{Program: program, Workers: 1, Untrusted: true}, test)
	t.Run("static", func(t *testing.T) {
		test(t, mustOpen(t, Config{Program: cctest.Newest().Compile(t, "testdata/files.c", "-DOWN_MAIN", "-static"), Workers: 1}))
	})

	// A file that start-up has open is the same file in each run, and as start-up left it.
	eachWay(t, Config{Program: program, Workers: 1, Env: map[string]string{"EARLY": "1"}}, func(t *testing.T, target *Target) {
		for _, text := range []string{"first", "2nd", "third"} {
			if got := said(mustRun(t, target, "early "+text)); got != "done" {
				t.Errorf("%s: %s", text, got)
			}
		}
	})
}

func TestARunFindsNothingLeftInAPipeOrASocket(t *testing.T) {
	target := mustOpen(t, Config{Workers: 1, Program: cctest.Newest().Compile(t, cctest.WriteFile(t, t.TempDir(), "pair.c", `#include <sys/socket.h>
#include <unistd.h>
static int ends[4];
int LLVMFuzzerInitialize(void) { return pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends + 2); }
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  char first;
  for (int i = 0; i < 4; i += 2)
    if (write(ends[i + 1], data, size) > 0 && read(ends[i], &first, 1) == 1) write(2, &first, 1);
  return 0;
}
`), "-fsanitize=fuzzer")})
	for _, input := range []string{strings.Repeat("a", 9000), "bbb", "c"} {
		if got := said(mustRun(t, target, input)); got != input[:1]+input[:1] {
			t.Errorf("%.3s read %q", input, got)
		}
	}
}

func TestAFullDiskIsAnError(t *testing.T) {
	eachWay(t, Config{Program: probe(t)}, func(t *testing.T, target *Target) {
		defer func(usual uint64) { leastRoom = usual }(leastRoom)
		leastRoom = 1 << 63
		if r, err := target.Run(t.Context(), []byte("write mine")); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestUnlockingFollowsNoLinkOut(t *testing.T) {
	ws, outside := &workspace{scratch: t.TempDir()}, cctest.WriteFile(t, t.TempDir(), "data", "")
	locked, link := filepath.Join(ws.scratch, "locked"), filepath.Join(ws.scratch, "link")
	if err := errors.Join(os.Chmod(outside, 0o644), os.Mkdir(locked, 0), os.Symlink(outside, link)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]os.FileMode{locked: 0o700, link: 0o644} {
		ws.unlockDir(path)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v", path, info, err)
		}
	}
}

func TestFilesBesideTheProgram(t *testing.T) {
	program := probe(t)
	dir, outside := filepath.Dir(program), cctest.WriteFile(t, t.TempDir(), "data", "")
	want := map[string]string{"magic.db": "done", "dé jà/keywords.txt": "done", "locked": "refused", "leads-out": "refused"}
	for _, name := range []string{
		".env", ".git/config", "branchflip.yaml", "api_key.txt", "secrets/a", "server.pem", "out/train.parquet", "q.jsonl", "dataset.env", "openai",
		"out/test.json", "results/question-stats-00.json", "mine/sub/notes",
	} {
		want[name] = "refused"
	}
	for name := range want {
		cctest.WriteFile(t, dir, name, "")
	}
	link := filepath.Join(dir, "leads-out")
	for _, err := range []error{
		os.Chmod(program, 0o755), os.Chmod(filepath.Join(dir, "locked"), 0o600), os.Chmod(filepath.Join(dir, "mine"), 0o700),
		os.Remove(link), os.Symlink(outside, link),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	sandbox.GuardKeyFile(filepath.Join(dir, "openai"))
	eachWay(t, Config{Program: program}, func(t *testing.T, target *Target) {
		for name, want := range want {
			if r := mustRun(t, target, "read "+filepath.Join(dir, name)); said(r) != want || (len(r.Denied) == 0) != (want == "done") {
				t.Errorf("%s: got %s, %q", name, said(r), r.Denied)
			}
		}
		if got := said(mustRun(t, target, "write "+filepath.Join(dir, "magic.db"))); got != "refused" {
			t.Errorf("writing: %s", got)
		}
	})
}

func TestDenialsAreNamed(t *testing.T) {
	dir := t.TempDir()
	data := cctest.WriteFile(t, dir, "data", "")
	eachWay(t, Config{Program: probe(t), Workers: 1}, func(t *testing.T, target *Target) {
		for input, want := range map[string]string{
			"read " + data:          "reading " + data + ": list it under the target's key read_paths",
			"write " + dir + "/new": "changing " + dir + "/new: use a new name in /tmp",
			"chmod " + data:         "changing " + data,
			"connect 0":             "the system call socket: do without it, or pass --no-sandbox",
			"fork":                  "starting a process",
			"exec":                  "the system call execve",
			"read " + dir + "/none": "", "read /dev/urandom": "", "write mine": "", "state": "", "abort": "", "exit": "", "chance": "",
		} {
			if got := mustRun(t, target, input).Denied; (len(got) == 0) != (want == "") || len(got) > 1 || !strings.Contains(strings.Join(got, ""), want) {
				t.Errorf("%s: got %q, want %q", input, got, want)
			}
		}
	})
}

// libpcap's own harness writes its input to /tmp/fuzz.pcap, and gives up quietly if it cannot.
func TestLibpcapIsCoveredAsWithoutTheSandbox(t *testing.T) {
	source := cctest.DebianSource(t, "libpcap")
	flags := []string{"-fsanitize=fuzzer", "-w", "-I" + source, "-D_GNU_SOURCE", "-DBUILDING_PCAP", `-DPACKAGE_VERSION="1"`,
		"-DHAVE_ASPRINTF", "-DHAVE_VASPRINTF", "-DHAVE_STRTOK_R", "-DHAVE_STRERROR", "-DHAVE_GNU_STRERROR_R", "-DHAVE_SOCKLEN_T", "-DHAVE_UNISTD_H"}
	// The compiler of filters is left out, since it needs flex and bison.
	for _, name := range strings.Fields("pcap pcap-null pcap-common pcap-util pcap-usb-linux-common savefile sf-pcap sf-pcapng bpf_filter fmtutils missing/strlcpy") {
		flags = append(flags, filepath.Join(source, name+".c"))
	}
	harness := filepath.Join(source, "testprogs/fuzz/fuzz_pcap.c")
	program := cctest.Newest().Compile(t, harness, append(flags,
		cctest.WriteFile(t, t.TempDir(), "gencode.c", "void pcap_freecode(void *p) {}\nvoid install_bpf_program(void) {}\nvoid pcap_install_bpf_program(void) {}\n"))...)

	header, packet := "\xd4\xc3\xb2\xa1\x02\x00\x04\x00"+strings.Repeat("\x00", 8)+"\xff\xff\x00\x00\x01\x00\x00\x00", "\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x02\x00\x00\x00hi"
	inputs := []string{header + packet + packet, header + packet[:9], header, ""}
	samples, _ := filepath.Glob(filepath.Join(source, "tests/*.pcap*"))
	for _, path := range samples {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, string(data))
	}
	countsOf := func(target *Target, input string) map[string][]uint64 {
		r, counts := mustRun(t, target, input), map[string][]uint64{}
		for _, f := range target.Coverage().Functions {
			if f.Entries(r.Counters) > 0 {
				counts[f.Symbol()] = f.Counters(r.Counters)
			}
		}
		if r.Outcome != OK || len(r.Denied) > 0 {
			t.Errorf("%q: %s, %q", input, r.Outcome, r.Denied)
		}
		return counts
	}
	free, want := mustOpen(t, Config{Program: program, NoSandbox: true, Workers: 1}), map[string]map[string][]uint64{}
	for _, input := range inputs {
		_ = os.Remove("/tmp/fuzz.pcap") // the harness goes another way if it is there
		want[input] = countsOf(free, input)
	}
	if err := os.Remove("/tmp/fuzz.pcap"); err != nil || want[inputs[0]]["pcap_next_ex"][0] != 3 {
		t.Fatalf("without the sandbox, the harness did not read two packets from its file (%v)", err)
	}
	eachWay(t, Config{Program: program, Workers: 1}, func(t *testing.T, target *Target) {
		for _, input := range inputs {
			if got := countsOf(target, input); !reflect.DeepEqual(got, want[input]) {
				t.Errorf("%q ran %d functions, and %d without the sandbox, or their counts differ", input, len(got), len(want[input]))
			}
		}
	})
	t.Logf("%d inputs; the first runs %d functions", len(inputs), len(want[inputs[0]]))
}

func TestContinuousModeIsNamed(t *testing.T) {
	for _, flags := range [][]string{{"-O0"}, {"-O2", "-s", "-rdynamic"}} {
		if why := mustOpen(t, Config{Program: probe(t, append(flags, "-mllvm", "-runtime-counter-relocation")...)}).NoStacks(); !strings.Contains(why, "continuous mode") {
			t.Errorf("%s: got %q", flags, why)
		}
	}
	if why := mustOpen(t, Config{Program: probe(t)}).NoStacks(); why != "" {
		t.Errorf("an ordinary build: %s", why)
	}
}
