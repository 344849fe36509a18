package model

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

func TestManualMatchesConfig(t *testing.T) {
	page, err := os.ReadFile("../../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[Config]().Fields() {
		if key := field.Tag.Get("yaml"); !strings.Contains(string(page), "`"+key+"`") {
			t.Errorf("the manual does not mention %s", key)
		}
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, block := range blocks {
		var file struct {
			Models []Config `yaml:"models"`
		}
		if err := yaml.UnmarshalWithOptions(block[1], &file, yaml.Strict()); err != nil {
			t.Fatal(err)
		}
		for _, cfg := range file.Models {
			if err := cfg.Validate(); err != nil {
				t.Error(err)
			}
		}
	}
}
