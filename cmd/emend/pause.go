package main

import "github.com/spf13/cobra"

func (a *app) pauseCommand() *cobra.Command { return &cobra.Command{Use: "pause"} }
