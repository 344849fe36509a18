package main

import (
	"net"
	"path/filepath"

	"github.com/spf13/cobra"

	"branchflip/internal/report"
)

func newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report DIR",
		Short: "Show campaigns, evaluations, datasets, findings and other results as web pages",
		Long: `Serve pages about the results in and below DIR on loopback, and print their URL, or
write them as a static site. Served pages follow results that are still growing.
Evaluations are compared question by question. A damaged line is left out, with a warning.`,
		Example: `  branchflip report out
  branchflip report evaluations -o site`,
		Args: cobra.ExactArgs(1),
	}
	output := cmd.Flags().StringP("output", "o", "", "write a static site to this `directory`, and serve nothing")
	address := cmd.Flags().String("listen", "127.0.0.1:8643", "loopback `address` to listen on; port 0 is any free one")
	cmd.MarkFlagsMutuallyExclusive("output", "listen")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var listener net.Listener
		if *output != "" { // either can fail sooner than large results open
			err = report.CheckDestination(*output)
		} else if listener, err = report.Listen(*address, !cmd.Flags().Changed("listen")); err == nil {
			defer func() { _ = listener.Close() }()
		}
		if err != nil {
			return err
		}
		r, err := report.Open(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer r.Close()
		for _, line := range r.Contents() {
			notef("Found the %s", line)
		}
		if listener != nil {
			noteWarnings(r.Warnings())
			notef("Serving until Ctrl-C")
			printf("http://%s/\n", listener.Addr())
			return r.Serve(cmd.Context(), listener)
		}
		var bar progress
		err = r.Export(cmd.Context(), *output, bar.update)
		if bar.clear(); err == nil {
			noteWarnings(r.Warnings())
			printf("%s\n", filepath.Join(*output, report.IndexName))
		}
		return err
	}
	return cmd
}
