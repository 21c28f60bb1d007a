package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/emend/emend/consumer/wire"
)

// release is set by the linker in a release build.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the format of the data that it stores",
		Example: "  emend version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.asJSON {
				return a.printJSON(struct {
					Version string `json:"version"`
					Format  int    `json:"format"`
					Go      string `json:"go"`
				}{version(), wire.Format, runtime.Version()})
			}
			_, err := fmt.Fprintf(a.stdout, "emend %s (data format %d, %s)\n",
				version(), wire.Format, runtime.Version())
			return err
		},
	}
	a.jsonFlag(cmd)
	return cmd
}
