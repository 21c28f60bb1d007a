package main

import "github.com/spf13/cobra"

func (a *app) resumeCommand() *cobra.Command { return &cobra.Command{Use: "resume"} }
