package openai

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/internal/lazy"
)

const (
	day = 24 * time.Hour

	// maxWait keeps a provider's number from overflowing a duration.
	maxWait = 31 * day
)

// limitHeaders are the canonical names of one rate limit's headers.
type limitHeaders struct{ limit, remaining, reset, period string }

func headersEnding(suffix string) limitHeaders {
	const prefix = "X-Ratelimit-"
	return limitHeaders{
		limit:     prefix + "Limit" + suffix,
		remaining: prefix + "Remaining" + suffix,
		reset:     prefix + "Reset" + suffix,
		period:    prefix + "Renewalperiod" + suffix,
	}
}

var (
	requestHeaders = []limitHeaders{headersEnding("-Requests"), headersEnding("-Req-Minute")}
	tokenHeaders   = []limitHeaders{headersEnding("-Tokens"), headersEnding("-Tokens-Minute")}
	bareHeaders    = []limitHeaders{headersEnding("")}

	statesWait = lazy.Regexp(
		`(?:try again|retry|wait)(?: in| after)? ((?:[\d.]+(?:ms|h|m|s))+\b|[\d.]+ (?:millis|s|m|h))`)
	waitUnits = map[string]time.Duration{"millis": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour}
)

func readQuota(h http.Header, d *dialect) repair.Quota {
	requestPeriod := time.Minute
	if d.dailyRequests {
		requestPeriod = day
	}
	q := repair.Quota{
		Requests: readAllowance(h, requestHeaders, requestPeriod),
		Tokens:   readAllowance(h, tokenHeaders, time.Minute),
	}
	if q.Requests == (repair.Allowance{}) {
		// These say nothing of their period, which is a second at some providers and a day at others.
		q.Requests = readAllowance(h, bareHeaders, time.Minute)
		if d != openRouter {
			q.Requests.Limit = 0
		}
	}
	return q
}

func readAllowance(h http.Header, families []limitHeaders, period time.Duration) repair.Allowance {
	for _, names := range families {
		limit := headerCount(h[names.limit])
		remaining := headerCount(h[names.remaining])
		if limit <= 0 && remaining < 0 {
			continue
		}
		reset := readReset(h.Get(names.reset), h)
		if reset > 2*time.Minute {
			period = day // a minute's allowance is whole again within the minute
		}
		period = cmp.Or(duration(h.Get(names.period), time.Second), period)
		return repair.Allowance{Limit: max(limit, 0), Period: period, Remaining: remaining, Reset: reset}
	}
	return repair.Allowance{}
}

// headerCount is below zero for a header that is absent or no count.
func headerCount(values []string) int64 {
	if len(values) == 0 {
		return -1
	}
	n, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil {
		return -1
	}
	return max(n, -1)
}

// readReset takes a duration, seconds, or a Unix time in seconds or milliseconds.
func readReset(value string, h http.Header) time.Duration {
	switch n, _ := strconv.ParseInt(value, 10, 64); {
	case n > 1e12:
		return until(time.UnixMilli(n), h)
	case n > 1e9:
		return until(time.Unix(n, 0), h)
	}
	return duration(value, time.Second)
}

// retryAfter is the wait that the headers ask for, or zero.
func retryAfter(h http.Header) time.Duration {
	wait := cmp.Or(duration(h.Get("Retry-After-Ms"), time.Millisecond), duration(h.Get("Retry-After"), time.Second))
	if date, err := http.ParseTime(h.Get("Retry-After")); wait == 0 && err == nil {
		return until(date, h)
	}
	return wait
}

// statedWait is the wait that a provider's words ask for, or zero.
func statedWait(words string) time.Duration {
	match := statesWait().FindStringSubmatch(words)
	if match == nil {
		return 0
	}
	amount, unit, _ := strings.Cut(match[1], " ")
	return duration(amount, waitUnits[unit])
}

// duration reads a number of units, or text such as "6m0s". Anything else is zero.
func duration(value string, unit time.Duration) time.Duration {
	if n, err := strconv.ParseFloat(value, 64); err == nil && n > 0 {
		return time.Duration(min(n*float64(unit), float64(maxWait)))
	}
	d, _ := time.ParseDuration(value)
	return min(max(d, 0), maxWait)
}

// until goes by the server's clock where the response gives it, since ours may differ.
func until(t time.Time, h http.Header) time.Duration {
	now, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(t.Sub(now), 0), maxWait)
}
