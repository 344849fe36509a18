package main

import "github.com/spf13/cobra"

func newHarnessCRSCommand() *cobra.Command { return &cobra.Command{Use: "crs", Hidden: true} }
