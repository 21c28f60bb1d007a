package repair

import "context"

// A Pacer is a [Model] that waits out rate limits and outages. The loop calls
// Pace in place of Complete, so that waiting costs the job nothing.
type Pacer interface {
	Model

	// Pace makes each try through meter, and returns the first reply or the
	// first failure that is this job's own. Only the last try counts as
	// working time. Errors of the meter that are not a [*CallError], and the
	// end of ctx, are returned at once.
	Pace(ctx context.Context, req *Request, meter Meter) (Reply, error)
}

// A Meter keeps one job's account while a [Pacer] tries and waits.
type Meter interface {
	// Call makes one try on m, and counts a 429 or a lost call. A try that
	// uses up the job's working time ends with a [Hung] error.
	Call(ctx context.Context, m Model, req *Request) (Reply, error)

	// Waiting says that the next try is not soon, so that a worker can save
	// the job and lend out its slot. Repeats before the next Call are free. It
	// should also follow a failed try, or a worker that dies before the next
	// one is thought to have died in a call.
	Waiting(ctx context.Context) error

	// Spare is how many more unconfirmed calls the job may lose. At zero the
	// job must not be sent again, except on an endpoint known to be healthy.
	Spare() int
}
