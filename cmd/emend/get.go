package main

import "github.com/spf13/cobra"

func (a *app) getCommand() *cobra.Command { return &cobra.Command{Use: "get"} }
