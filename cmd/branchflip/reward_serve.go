package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"branchflip/internal/crashes"
	"branchflip/rewards"
	"branchflip/runner"
)

const tokenVariable = "BRANCHFLIP_TOKEN"

func newRewardServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Score answers over HTTP, for a trainer",
		Long: fmt.Sprintf(`Serve all targets in the configs, or those named, and print the URL when ready.

  POST /v1/score  {"items":[{"ground_truth":"...","response":"..."}]}, up to %d items and %d MiB
  GET  /healthz
  GET  /metrics   for Prometheus

An address that is not loopback needs a bearer token, from $%s or --token-file.`,
			rewards.MaxRequestItems, rewards.MaxRequestBytes>>20, tokenVariable),
		Example: `  branchflip reward serve --config dataset/branchflip.yaml
  branchflip reward serve --listen :8642 --token-file token.txt`,
		Args: cobra.NoArgs,
	}
	targets, preset, flags := addTargetFlags(cmd), addPresetFlag(cmd), cmd.Flags()
	var options rewards.ServiceOptions
	address := flags.String("listen", "127.0.0.1:8642", "`address` to listen on; port 0 is any free one")
	tokenFile := flags.String("token-file", "", "`file` with the bearer token (default: $"+tokenVariable+")")
	crashDir := flags.String("crashes", "crashes", "`directory` for one crashing answer per bug; empty saves none")
	flags.IntVar(&options.CacheSize, "cache-size", rewards.DefaultCacheSize, "results to remember; 0 is none")
	flags.IntVar(&options.MaxPending, "max-pending", rewards.DefaultMaxPending, "items in progress above which requests get status 429")
	withStdin := flags.Bool("exit-with-stdin", false, "stop when standard input ends, so as not to outlive a parent")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.CacheSize < 0 || options.MaxPending < 1 {
			return usagef("--cache-size cannot be negative, and --max-pending must be at least 1")
		}
		options.Preset, options.CacheSize = *preset, cmp.Or(options.CacheSize, -1)
		if options.Token, err = readToken(*tokenFile); err != nil {
			return err
		}
		if options.OnCrash, err = crashSaver(*crashDir, flags.Changed("crashes")); err != nil {
			return err
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if *withStdin {
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				stop()
			}()
		}
		return serveRewards(ctx, *address, targets, options)
	}
	return cmd
}

func serveRewards(ctx context.Context, address string, flags *targetFlags, options rewards.ServiceOptions) error {
	named, err := flags.all()
	if err != nil {
		return err
	}
	listener, err := options.Listen(address)
	if errors.Is(err, rewards.ErrTokenNeeded) {
		return usagef("%w: set $%s or pass --token-file", err, tokenVariable)
	} else if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	var opened []*runner.Target
	for _, target := range named {
		t, err := flags.open(ctx, target)
		if err != nil {
			return err
		}
		defer t.Close()
		opened = append(opened, t)
	}
	service, err := rewards.NewService(opened, options)
	if err != nil {
		return err
	}
	notef("Scoring answers for %s", strings.Join(targetNames(named), ", "))
	printf("http://%s\n", listener.Addr())
	return service.Serve(ctx, listener)
}

func readToken(path string) (string, error) {
	if path == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\ufeff"))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token and nothing else; make one with: openssl rand -hex 32", path)
	}
	return words[0], nil
}

// crashSaver makes the directory at the first crash, unless it is to be checked now.
func crashSaver(dir string, checkNow bool) (save func(string, []byte, *rewards.Crash), err error) {
	if dir == "" {
		return nil, nil
	}
	open := sync.OnceValues(func() (*crashes.Store, error) { return crashes.Open(dir) })
	if checkNow {
		_, err = open()
	}
	var warn sync.Once
	return func(target string, input []byte, crash *rewards.Crash) {
		store, err := open()
		isNew := false
		if err == nil {
			isNew, err = store.Add(target, input, crash)
		}
		if err != nil {
			warn.Do(func() { notef("warning: crashes are not being saved: %v", err) })
		} else if isNew {
			notef("%s: a new crash (%s) is in %s", target, crash.Signal, store.Path(target, crash))
		}
	}, err
}
