package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/project"
	"branchflip/internal/store"
	"branchflip/internal/triage"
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
	found := addFindingFlags(cmd)
	flags.Lookup("findings").Usage += "; empty saves none"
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
		if found.Dir == "" && flags.Changed("findings") {
			found = nil
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if *withStdin {
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				stop()
			}()
		}
		return serveRewards(ctx, *address, targets, found, options)
	}
	return cmd
}

func serveRewards(ctx context.Context, address string, flags *project.Selection, found *triage.Session, options rewards.ServiceOptions) error {
	named, err := flags.All()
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
		t, err := flags.Open(ctx, target)
		if err != nil {
			return err
		}
		defer t.Close()
		opened = append(opened, t)
	}
	if found != nil {
		saver, err := found.NewSaver(ctx, flags, named, opened)
		if err != nil {
			return err
		}
		defer saver.Close()
		options.OnCrash = saver.Save
	}
	service, err := rewards.NewService(opened, options)
	if err != nil {
		return err
	}
	notef("Scoring answers for %s", strings.Join(project.TargetNames(named), ", "))
	printf("http://%s\n", listener.Addr())
	return service.Serve(ctx, listener)
}

func readToken(path string) (string, error) {
	if path == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	text, err := store.Read(path, 1, "a token")
	if err != nil {
		return "", err
	}
	words := strings.Fields(strings.TrimPrefix(string(text), "\ufeff"))
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token and nothing else; make one with: openssl rand -hex 32", path)
	}
	return words[0], nil
}
