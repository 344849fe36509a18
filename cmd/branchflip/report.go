package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"branchflip/internal/report"
)

func newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Show a dataset, an evaluation, a campaign or an experiment as web pages",
		Long: `Serve pages about the results in and below DIR on loopback, and print their URL, or
write them as a static site. Served pages follow results that are still growing.
Evaluations on the same questions are compared side by side.`,
		Example: `  branchflip report out
  branchflip report evaluations -o site`,
		Args: cobra.ExactArgs(1),
	}
	output := cmd.Flags().StringP("output", "o", "", "write a static site to this `directory`, and serve nothing")
	address := cmd.Flags().String("listen", "127.0.0.1:8643", "loopback `address` to listen on; port 0 is any free one")
	cmd.MarkFlagsMutuallyExclusive("output", "listen")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *output != "" {
			return exportReport(cmd.Context(), args[0], *output)
		}
		return serveReport(cmd.Context(), args[0], *address, cmd.Flags().Changed("listen"))
	}
	return cmd
}

func openReport(ctx context.Context, dir string) (*report.Report, error) {
	r, err := report.Open(ctx, dir)
	if err == nil {
		for _, line := range r.Contents() {
			notef("Found the %s", line)
		}
	}
	return r, err
}

func exportReport(ctx context.Context, dir, output string) error {
	if err := report.CheckDestination(output); err != nil {
		return err
	}
	r, err := openReport(ctx, dir)
	if err != nil {
		return err
	}
	defer r.Close()
	var bar progress
	defer bar.clear()
	if err := r.Export(ctx, output, bar.update); err != nil {
		return err
	}
	printf("%s\n", filepath.Join(output, report.IndexName))
	return nil
}

func serveReport(ctx context.Context, dir, address string, chosen bool) error {
	listener, err := report.Listen(address)
	if errors.Is(err, syscall.EADDRINUSE) && !chosen {
		listener, err = report.Listen("127.0.0.1:0")
	}
	if errors.Is(err, report.ErrNotLoopback) {
		return usagef("%w; to share a report, write it with -o or forward the port with ssh -L", err)
	} else if err != nil {
		return fmt.Errorf("%w; choose another port with --listen", err)
	}
	defer func() { _ = listener.Close() }()
	r, err := openReport(ctx, dir)
	if err != nil {
		return err
	}
	defer r.Close()
	notef("Serving until Ctrl-C")
	printf("http://%s/\n", listener.Addr())
	return r.Serve(ctx, listener)
}
