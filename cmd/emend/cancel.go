package main

import "github.com/spf13/cobra"

func (a *app) cancelCommand() *cobra.Command { return &cobra.Command{Use: "cancel"} }
