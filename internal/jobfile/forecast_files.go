package jobfile

import (
	"context"
	"slices"
	"strings"

	"github.com/emend/emend/budget"
	"github.com/emend/emend/repair"
)

// usualPageTokens is the length that a forecast assumes for a transcript.
const usualPageTokens = 600

// planTranscripts plays the calls that a job's pages without text would get, and returns
// their sizes. Its state then has a transcript of the usual length for each.
func (fc Forecaster) planTranscripts(
	ctx context.Context, run repair.Job, models []repair.Profile,
) (planned []firstCall, err error) {
	i := slices.IndexFunc(models, func(p repair.Profile) bool { return p.Vision })
	if len(run.Files) == 0 || i < 0 {
		return nil, nil
	}
	run.Model = standIn{profile: models[i]}
	for {
		calls, _, err := fc.Task.Next(ctx, run)
		if err != nil || len(calls) == 0 || calls[0].Purpose != repair.PurposeTranscribe {
			return planned, err
		}
		for _, call := range calls {
			usage := budget.Usage{InputTokens: call.Forecast(fc.Task.Task), OutputTokens: usualPageTokens}
			planned = append(planned, firstCall{usage.InputTokens, call.Request.MaxOutput, models[i].Price})
			reply := repair.Reply{Text: strings.Repeat(" word", usualPageTokens), Usage: usage}
			run.State.Receive(call.ID, reply, nil)
		}
	}
}
