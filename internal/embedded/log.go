package embedded

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// The server tells of its troubles in its log alone.
var (
	// aboutStorage matches lines that name streams and files, and quote no message. Those of recovery are indented.
	aboutStorage = regexp.MustCompile(`^(Filestore |JetStream |File ?system |\s)`)

	// aboutIndex matches what the server says when it rebuilds an index, as after any crash. That loses nothing.
	aboutIndex = regexp.MustCompile(`\] (Stream state|TTL state|Recovering stream state from index) `)

	// failedWrite captures the cause of a write that has failed.
	failedWrite = regexp.MustCompile(
		`(?i)(no space left on device|not enough space|quota exceeded|file too large|permission denied)` +
			`|critical write error: (?:.*: )?(.+)`)
)

// serverLog passes the server's warnings and errors on.
type serverLog struct {
	log  zerolog.Logger
	disk *disk

	// fatal explains a failed start.
	fatal atomic.Pointer[string]
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, v ...any)  { l.write(fmt.Sprintf(format, v...)) }
func (l *serverLog) Errorf(format string, v ...any) { l.write(fmt.Sprintf(format, v...)) }

func (l *serverLog) Fatalf(format string, v ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, v...)))
}

func (l *serverLog) write(line string) {
	switch {
	case strings.Contains(line, " - cid:"):
		// It may quote what a client sent, and that client is told.
	case !aboutStorage.MatchString(line):
		l.log.Warn().Str("from", "nats-server").Msg(beforeQuote(line))
	case aboutIndex.MatchString(line):
		l.log.Debug().Str("from", "nats-server").Msg(line)
	default:
		l.writeStorageError(strings.TrimSpace(line))
	}
}

func (l *serverLog) writeStorageError(line string) {
	if l.disk.hold.Load() == nil { // or else each write that is tried again would add a line
		l.log.Error().Str("from", "nats-server").Msg(line)
	}
	if match := failedWrite.FindStringSubmatch(line); match != nil {
		l.disk.fail(match[1] + match[2])
	}
}

// beforeQuote cuts a line where it may begin to quote a request.
func beforeQuote(line string) string {
	if i := strings.IndexAny(line, `"'{`); i >= 0 {
		return line[:i] + "…"
	}
	return line
}
