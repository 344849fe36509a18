package main

import "github.com/spf13/cobra"

func newHarnessAgentCommand() *cobra.Command { return &cobra.Command{Use: "agent", Hidden: true} }
