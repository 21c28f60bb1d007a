package main

import "github.com/spf13/cobra"

func (a *app) resultsCommand() *cobra.Command { return &cobra.Command{Use: "results"} }
