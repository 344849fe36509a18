package datasets

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"branchflip/internal/store"
	"branchflip/questions"
	"branchflip/rewards"
)

// Version is the format version of datasets.
const Version = 1

var manifestFormat = &store.Format{Name: "a dataset's manifest", Version: Version}

// ManifestName is the manifest's file name in a dataset.
const ManifestName = "manifest.json"

// Manifest says what a dataset was made from, and how.
type Manifest struct {
	Version         int               `json:"version"`
	QuestionVersion int               `json:"question_version"`
	Generator       string            `json:"generator"`
	Options         Options           `json:"options"`
	Targets         []TargetManifest  `json:"targets"`
	Splits          map[string]*Split `json:"splits"`
	// SFT has the splits of the conversations for supervised fine-tuning.
	SFT map[string]*Split `json:"sft"`
	// Files has the SHA-256 sum of every other file of the dataset.
	Files map[string]string `json:"files"`
}

// TargetManifest describes one target of a dataset.
type TargetManifest struct {
	Name string `json:"name"`
	// Binaries has the SHA-256 sums of the program and its instrumented libraries, by file name.
	Binaries map[string]string `json:"binaries"`
	Settings map[string]any    `json:"settings"`
	Rows     map[string]int    `json:"rows"` // by split
	Report   questions.Report  `json:"report"`
	// Blind is what replies earn that ignore their question, if that was measured.
	Blind *rewards.Blind `json:"blind,omitempty"`
	// NotPacked are paths that a packed target reads where they are.
	NotPacked []string `json:"not_packed,omitempty"`
}

// Split describes the file of a split. An empty split has none.
type Split struct {
	File            string `json:"file"`
	Rows            int    `json:"rows"`
	Functions       int    `json:"functions"`
	MaxPromptTokens int    `json:"max_prompt_tokens"`
}

// ReadManifest reads the manifest of the dataset in a directory.
func ReadManifest(dir string) (*Manifest, error) {
	path, m := filepath.Join(dir, ManifestName), new(Manifest)
	if err := manifestFormat.Read(path, m); err != nil {
		return nil, err
	} else if m.Splits == nil {
		return nil, fmt.Errorf("%s is not the manifest of a branchflip dataset", path)
	}
	maps.DeleteFunc(m.Splits, func(_ string, split *Split) bool { return split == nil })
	return m, nil
}

// Check reports a split in the dataset's directory that is not the one that was exported with
// this manifest. The other files are the user's to edit.
func (m *Manifest) Check(dir string) error {
	for _, name := range slices.Sorted(maps.Keys(m.Splits)) {
		file := m.Splits[name].File
		path := filepath.Join(dir, file)
		if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is missing, so the export or a copy of it was interrupted: export the dataset again", path)
		} else if sum, err := hashFile(path); err != nil {
			return err
		} else if sum != m.Files[file] {
			return fmt.Errorf("%s is not the file that %s lists, so the splits may share questions: export the dataset again, or move an edited split out of its directory", path, ManifestName)
		}
	}
	return nil
}

func hashFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
