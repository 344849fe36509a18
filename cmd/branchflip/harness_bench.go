package main

import "github.com/spf13/cobra"

func newHarnessBenchCommand() *cobra.Command { return &cobra.Command{Use: "bench", Hidden: true} }
