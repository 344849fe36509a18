package crs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"branchflip/internal/cctest"
	"branchflip/internal/harness"
	"branchflip/internal/harness/agent"
	"branchflip/internal/model"
	"branchflip/internal/version"
)

func TestPermissionsAreSkippedOnlyInAContainer(t *testing.T) {
	mount := t.TempDir()
	for _, c := range []struct {
		phase, mount string
		want         bool
	}{{"run", mount, true}, {"", mount, false}, {"run", filepath.Join(mount, "missing"), false}} {
		t.Setenv("OSS_CRS_CURRENT_PHASE", c.phase)
		if got := inFramework(agent.Choice{}, c.mount).SkipPermissions; got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestKeyFileComesFirst(t *testing.T) {
	t.Setenv("OSS_CRS_LLM_API_URL", "http://127.0.0.1:1/")
	t.Setenv("OSS_CRS_LLM_API_KEY", "from-the-variable")
	for file, want := range map[string]string{"": "from-the-variable", cctest.WriteFile(t, t.TempDir(), "key", " from-the-file\n"): "from-the-file"} {
		t.Setenv("OSS_CRS_LLM_API_KEY_FILE", file)
		config := inFramework(agent.Choice{}, "").Model
		if key, err := config.Key(t.Context()); key != want || config.BaseURL != "http://127.0.0.1:1/v1" {
			t.Errorf("got %q for %s, %v; want %q", key, config.BaseURL, err, want)
		}
	}
	if own := inFramework(agent.Choice{Model: model.Config{BaseURL: "http://127.0.0.1:2/v1"}}, "").Model; own.APIKeyEnv+own.APIKeyFile != "" {
		t.Error("the framework's key would go to another server")
	}
}

func TestRejectedHarnessIsNeverSubmitted(t *testing.T) {
	verdicts := []agent.Verdict{{Verdict: harness.Verdict{Harness: "good", Accepted: true}}, {Verdict: harness.Verdict{Harness: "bad"}}}
	err := submit(t.Context(), &agent.Record{Result: &agent.Result{Judgement: agent.Judgement{Verdicts: verdicts}}}, t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "still builds the rejected bad") {
		t.Errorf("got %v", err)
	}
}

func TestDescriptionMatchesTheCode(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(cctest.Root(), name))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	var description struct {
		Version string
		Builds  []struct {
			Name, Dockerfile string
			Outputs          []string
		} `yaml:"target_build_phase"`
	}
	if err := yaml.Unmarshal(read("oss-crs/crs.yaml"), &description); err != nil {
		t.Fatal(err)
	}
	if description.Version != version.Number {
		t.Errorf("crs.yaml has the version %s, want %s", description.Version, version.Number)
	}
	ready := map[string]bool{}
	for _, build := range description.Builds {
		ready[build.Name] = slices.Contains(build.Outputs, build.Name+"/build") &&
			strings.Contains(string(read(build.Dockerfile)), `CMD ["branchflip-compile", "`+build.Name+`"]`)
	}
	for _, step := range steps {
		if !ready[step] {
			t.Errorf("crs.yaml lacks the step %s, its output or its command", step)
		}
	}
}
