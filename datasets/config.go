package datasets

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"branchflip/runner"
)

// writeConfig writes the config of the bundle's own scorer, and packs what it names if asked to.
func (e *exporter) writeConfig(ctx context.Context) error {
	var text strings.Builder
	text.WriteString("# The targets of the scorer that reward.py starts.\nversion: 1\ntargets:\n")
	for i, source := range e.sources {
		target, err := absolute(source.Target)
		if err != nil {
			return err
		}
		if e.manifest.Options.WithTargets {
			p := packer{stage: e.stage, dir: packedDir(i, target.Name)}
			if target, err = p.pack(ctx, target); err != nil {
				return fmt.Errorf("packing %s: %w", source.Target.Name, err)
			}
			e.manifest.Targets[i].NotPacked = p.leftOut
		}
		writeTarget(&text, target)
	}
	if scorer := e.manifest.Options.Scorer; e.manifest.Options.WithTargets && scorer != "" {
		if err := e.stage.copy("bin/branchflip", scorer); err != nil {
			return err
		}
	}
	return e.stage.createText("branchflip.yaml", 0o666, text.String())
}

// absolute returns a copy of a target whose paths do not depend on the working directory.
func absolute(c runner.Config) (_ runner.Config, err error) {
	c.Args, c.Env = slices.Clone(c.Args), maps.Clone(c.Env)
	for _, list := range []*[]string{&c.Classpath, &c.Objects, &c.Preload, &c.ReadPaths} {
		*list = slices.Clone(*list)
		for i, path := range *list {
			if (*list)[i], err = filepath.Abs(path); err != nil {
				return c, err
			}
		}
	}
	if c.Program != "" {
		c.Program, err = filepath.Abs(c.Program)
	}
	return c, err
}

// writeTarget writes each value as JSON, which is YAML that no string can upset.
func writeTarget(text *strings.Builder, c runner.Config) {
	// A config expands variables, in values but not in keys.
	escape := strings.NewReplacer("$", "$$", bundleMark, "${BRANCHFLIP_BUNDLE}").Replace
	escapeAll := func(values []string) (escaped []string) {
		for _, value := range values {
			escaped = append(escaped, escape(value))
		}
		return escaped
	}
	env := map[string]string{}
	for name, value := range c.Env {
		env[name] = escape(value)
	}
	fmt.Fprintf(text, "  %s:\n", compactJSON(c.Name))
	for _, field := range []struct {
		key   string
		value any
	}{
		{"runtime", c.Runtime}, {"class", c.Class}, {"classpath", escapeAll(c.Classpath)},
		{"program", escape(c.Program)}, {"args", escapeAll(c.Args)}, {"objects", escapeAll(c.Objects)},
		{"ld_preload", escapeAll(c.Preload)}, {"env", env}, {"read_paths", escapeAll(c.ReadPaths)},
		{"timeout", c.Timeout.String()}, {"memory_mb", c.MemoryMB}, {"max_input", c.MaxInput}, {"deterministic", c.Deterministic},
		{"untrusted", c.Untrusted},
	} {
		if value := compactJSON(field.value); !slices.Contains([]string{"null", "{}", "0", "false", `""`, `"0s"`}, value) {
			fmt.Fprintf(text, "    %s: %s\n", field.key, value)
		}
	}
}

func compactJSON(value any) string {
	text, _ := json.Marshal(value) // strings, numbers and collections of them cannot fail
	return string(text)
}
