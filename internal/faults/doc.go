// Package faults is a test suite and nothing else. It runs three nats-server
// nodes and three workers as real processes on loopback, does them harm, and
// then checks every job's outcome against the provider's own bill.
//
// It needs Linux, and runs only when EMEND_TEST_FAULTS names a run:
//
//	EMEND_TEST_FAULTS=short  go test -race -v ./internal/faults
//	EMEND_TEST_FAULTS=long   go test -v -timeout 30m ./internal/faults
//	EMEND_TEST_FAULTS=memory go test -v -timeout 30m ./internal/faults
//
// The runs batches and batches-long are short and long with all calls in a provider's batches.
//
// The flag -seed chooses the jobs and each sequence of faults; how these
// interleave is up to the machine. The flag -artifacts keeps the processes' logs.
package faults
