package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"branchflip/internal/scoring"
	"branchflip/rewards"
)

func newRewardServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Score answers over HTTP, for a trainer",
		Long: fmt.Sprintf(`Serve all targets in the configs, or those named, and print the URL when ready.

  POST /v1/score  {"items":[{"ground_truth":"...","response":"..."}]}, up to %d items and %d MiB
  POST /v1/try    the same, and each result has feedback for the model's next turn
  GET  /healthz
  GET  /metrics   for Prometheus

An address that is not loopback needs a bearer token, from $%s or --token-file.`,
			rewards.MaxRequestItems, rewards.MaxRequestBytes>>20, scoring.TokenVariable),
		Example: `  branchflip reward serve --config dataset/branchflip.yaml
  branchflip reward serve --listen :8642 --token-file token.txt`,
		Args: cobra.NoArgs,
	}
	server := scoring.Server{Targets: addTargetFlags(cmd), Findings: addFindingFlags(cmd)}
	options, preset, flags := &server.Options, addPresetFlag(cmd), cmd.Flags()
	flags.StringVar(&server.Address, "listen", "127.0.0.1:8642", "`address` to listen on; port 0 is any free one")
	flags.StringVar(&server.TokenFile, "token-file", "", "`file` with the bearer token (default: $"+scoring.TokenVariable+")")
	flags.Lookup("findings").Usage += "; empty saves none"
	flags.IntVar(&options.CacheSize, "cache-size", rewards.DefaultCacheSize, "results to remember; 0 is none")
	flags.IntVar(&options.MaxPending, "max-pending", rewards.DefaultMaxPending, "items in progress above which requests get status 429")
	withStdin := flags.Bool("exit-with-stdin", false, "stop when standard input ends, so as not to outlive a parent")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.CacheSize < 0 || options.MaxPending < 1 {
			return usagef("--cache-size cannot be negative, and --max-pending must be at least 1")
		}
		options.Preset, options.CacheSize = *preset, cmp.Or(options.CacheSize, -1)
		if server.Findings.Dir == "" && flags.Changed("findings") {
			server.Findings = nil
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		if *withStdin {
			go func() {
				_, _ = io.Copy(io.Discard, os.Stdin)
				stop()
			}()
		}
		return server.Run(ctx, func(targets []string, address net.Addr) {
			notef("Scoring answers for %s", strings.Join(targets, ", "))
			printf("http://%s\n", address)
		})
	}
	return cmd
}
