package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"branchflip/internal/cctest"
	"branchflip/internal/demo"
	"branchflip/internal/evaluation"
	"branchflip/internal/model/modeltest"
)

func TestEvalResumesAfterSIGKILL(t *testing.T) {
	const key, questionCount, samples, killedAt = "sk-a-key-for-this-test", 5, 4, 9
	cctest.Newest().Tool(t, "clang")
	dir := t.TempDir()
	configPath, err := demo.Build(t.Context(), filepath.Join(dir, "demo"))
	if err != nil {
		t.Fatal(err)
	}
	var requests atomic.Int32
	stuck := make(chan struct{})
	server := modeltest.NewServerFunc(t, func(r modeltest.Request) modeltest.Response {
		if r.Header.Get("Authorization") != "Bearer "+key || r.Model != "served" || r.Body["temperature"] != 0.0 {
			return modeltest.Error(401, "the flags and the config were not combined")
		}
		if requests.Add(1) == killedAt {
			close(stuck)
			return modeltest.Response{Hang: true}
		}
		return modeltest.Text("<answer>1 + 1;</answer>")
	})
	cctest.WriteFile(t, dir, "key", key+"\n")
	models := cctest.WriteFile(t, dir, "models.yaml", "models: [{name: scripted, model: served, api_key_file: key, temperature: 1}]\n")
	out := filepath.Join(dir, "out")
	command := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "branchflip", "eval", "--config", configPath, "--config", models, "--pick", "5", "-n", "4", "-o", out,
			"--model", "scripted", "--base-url", server.URL, "--temperature", "0", "--concurrency", "1", "-j", "1")
		cmd.Env = append(os.Environ(), "TMPDIR="+dir)
		return cmd
	}

	first, ended := command(), make(chan error, 1)
	if err := first.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { ended <- first.Wait() }()
	select {
	case <-stuck:
	case err := <-ended:
		t.Fatalf("eval ended early: %v", err)
	}
	if output, err := command().CombinedOutput(); err == nil || !strings.Contains(string(output), "another eval is writing") {
		t.Errorf("a second eval gave %v: %s", err, output)
	}
	if err := first.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; err == nil {
		t.Fatal("eval finished before it was killed")
	}
	kept := 0
	if err := evaluation.ReadSamples(out, func(*evaluation.Sample) { kept++ }); err != nil || kept < killedAt-2 {
		t.Fatalf("%d samples survived: %v", kept, err)
	}

	cctest.Run(t, command())
	if asked := int(requests.Load()) - killedAt; asked != questionCount*samples-kept {
		t.Errorf("with %d samples kept, the second run asked for %d", kept, asked)
	}
	counts, err := evaluation.Solved(out)
	if err != nil || len(counts) != questionCount {
		t.Fatalf("Solved = %v, %v", counts, err)
	}
	for id, count := range counts {
		if count.Samples != samples {
			t.Errorf("question %s has %d samples", id, count.Samples)
		}
	}
	for _, name := range []string{evaluation.SettingsName, evaluation.SamplesName, evaluation.SummaryName} {
		if data, err := os.ReadFile(filepath.Join(out, name)); err != nil || strings.Contains(string(data), key) {
			t.Errorf("%s is missing or holds the key: %v", name, err)
		}
	}
}

func TestEvalWarnsThatPythonIsMissing(t *testing.T) {
	cctest.Newest().Tool(t, "clang")
	dir := t.TempDir()
	configPath, err := demo.Build(t.Context(), filepath.Join(dir, "demo"))
	if err != nil {
		t.Fatal(err)
	}
	server := modeltest.NewServer(t, modeltest.Text("<answer>1 + 1;</answer>"))
	cmd := exec.CommandContext(t.Context(), "branchflip", "eval", "--config", configPath, "--pick", "1", "-n", "1", "--baselines", "none",
		"-o", filepath.Join(dir, "out"), "--model", "scripted", "--base-url", server.URL)
	cmd.Env = append(os.Environ(), "PATH="+t.TempDir())
	output, err := cmd.CombinedOutput()
	if err != nil || !regexp.MustCompile(`warning: an answer that is a program .*python3`).Match(output) {
		t.Errorf("eval gave %v: %s", err, output)
	}
}
