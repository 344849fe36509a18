package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"branchflip/internal/store"
)

const (
	maxKeyBytes       = 16 << 10 // OAuth tokens run to a few kilobytes
	keyCommandTimeout = time.Minute
)

// A keySource supplies the API key, reading it again when it may have expired.
type keySource struct {
	read    func(context.Context) (string, error)
	refresh time.Duration

	// The lock is a semaphore so that callers queued behind a slow command can
	// still be cancelled.
	lock   *semaphore.Weighted
	key    string
	readAt time.Time
}

// newKeySource fails early for a variable or a file that holds no key. A
// command first runs with the first request, which has a context to stop it.
func newKeySource(cfg Config) (*keySource, error) {
	s := &keySource{refresh: cfg.APIKeyRefresh, lock: semaphore.NewWeighted(1)}
	switch {
	case len(cfg.APIKeyCommand) > 0:
		s.read = func(ctx context.Context) (string, error) { return keyFromCommand(ctx, cfg.APIKeyCommand) }
		return s, nil
	case cfg.APIKeyFile != "":
		s.read = func(context.Context) (string, error) { return keyFromFile(cfg.APIKeyFile) }
	default:
		key, err := keyFromEnv(cfg)
		s.read = func(context.Context) (string, error) { return key, err }
	}
	_, err := s.get(context.Background(), "")
	return s, err
}

// Key reads the key, for a program that talks to the model by itself. It is empty if there is none.
func (c Config) Key(ctx context.Context) (string, error) {
	if err := c.checkKey(); err != nil {
		return "", err
	}
	source, err := newKeySource(c.withDefaults())
	if err != nil {
		return "", err
	}
	return source.get(ctx, "")
}

// get returns the key. refused, if not empty, is a key that a server has just
// turned down; requests that were refused together cause one new reading.
func (s *keySource) get(ctx context.Context, refused string) (string, error) {
	if err := s.lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer s.lock.Release(1)
	usable := !s.readAt.IsZero() && (refused == "" || refused != s.key)
	if usable && time.Since(s.readAt) < s.refresh {
		return s.key, nil
	}
	key, err := s.read(ctx)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err == nil:
		s.key = key
	case s.readAt.IsZero():
		return "", fmt.Errorf("%w: %w", ErrConfig, err)
	case !usable:
		// The source has worked before, so its failure may pass.
		return "", fmt.Errorf("%w: renewing the key: %w", ErrUnavailable, err)
	}
	// After a failed refresh the old key serves until a server refuses it.
	s.readAt = time.Now()
	return s.key, nil
}

func keyFromEnv(cfg Config) (string, error) {
	name := cmp.Or(cfg.APIKeyEnv, defaultKeyEnv)
	value := os.Getenv(name)
	if name != strings.ToUpper(name) {
		// Some keys pass for names, but few are in capitals.
		name = "named by api_key_env"
	}
	if strings.TrimSpace(value) != "" {
		return cleanKey(value, "the variable "+name)
	}
	if cfg.APIKeyEnv == "" && !cfg.provider().hosted {
		return "", nil // local servers rarely want one
	}
	return "", fmt.Errorf("the variable %s is not set: export the key under that name, or set api_key_file", name)
}

func keyFromFile(path string) (string, error) {
	data, err := store.ReadPrefix(path, maxKeyBytes+1)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the path may be a key, pasted into the wrong place
	}
	if err != nil {
		return "", fmt.Errorf("reading api_key_file: %w: name a readable file that holds the key", err)
	}
	return cleanKey(store.Text(data), "api_key_file")
}

// keyFromCommand quotes neither the arguments nor the output of a command that
// fails: any of them may hold a secret.
func keyFromCommand(ctx context.Context, argv []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, keyCommandTimeout)
	defer cancel()
	var out keyBuffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout = &out
	cmd.WaitDelay = time.Second // an agent that the command leaves running may keep the pipe open
	err := cmd.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return cleanKey(string(out), "the output of api_key_command")
	case ctx.Err() != nil:
		return "", fmt.Errorf("api_key_command did not finish in %v: it must not wait for input", keyCommandTimeout)
	case cmd.ProcessState == nil:
		return "", errors.New("api_key_command did not start: write it as [PROGRAM, ARGUMENT, ...], with the program on PATH")
	}
	return "", fmt.Errorf("api_key_command failed (%w): run it in a terminal to see why", err)
}

// A keyBuffer keeps just enough of its input to tell that it is too long.
type keyBuffer []byte

func (b *keyBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxKeyBytes+1-len(*b))]...)
	return len(p), nil
}

func cleanKey(text, source string) (string, error) {
	key := strings.TrimSpace(text)
	if key == "" || len(text) > maxKeyBytes || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s is not a key: it must be the key alone, on one line", source)
	}
	return key, nil
}
