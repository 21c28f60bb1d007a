package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// repeatable is the annotation of a flag that is no list, yet uses each value that it is given.
const repeatable = "emend_repeatable"

func usesEachValue(flag *pflag.Flag) bool {
	_, isList := flag.Value.(pflag.SliceValue)
	_, annotated := flag.Annotations[repeatable]
	return isList || annotated
}

// refuseRepeats refuses a command line on which a flag would keep only the last of several values.
func refuseRepeats(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing { // as for a shell's completion
		return nil
	}
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(cmd.Flags())
	given := map[string]string{}
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		earlier, repeated := given[flag.Name]
		if repeated && value != earlier && !usesEachValue(flag) {
			return fmt.Errorf("--%s is given more than once, and takes one value", flag.Name)
		}
		given[flag.Name] = value
		return nil
	})
}
