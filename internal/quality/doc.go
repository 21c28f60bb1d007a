// Package quality measures emend on a real model, for docs/quality.md.
//
// It holds only tests. Each prints a table, and runs only when it is given a
// model and a number of cases:
//
//	EMEND_LIVE_URL=http://127.0.0.1:8081/v1 EMEND_LIVE_MODEL=smollm2 \
//		go test ./internal/quality -v -timeout 0 -run Strategies -cases 30
package quality
