package main

import "github.com/spf13/cobra"

func newHarnessAdoptCommand() *cobra.Command { return &cobra.Command{Use: "adopt", Hidden: true} }
