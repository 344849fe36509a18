package main

import "github.com/spf13/cobra"

func newFindingsCommand() *cobra.Command { return &cobra.Command{Use: "findings", Hidden: true} }
