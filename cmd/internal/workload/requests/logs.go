package requests

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/memyard/memyard/cmd/internal/workload"
)

// The shape of a request.
const (
	Lines      = 20
	TagsInLine = 3

	// SummaryRoom is enough for any summary.
	SummaryRoom = 256
)

// An Entry is one parsed line. It shares no bytes with the request.
type Entry struct {
	Time, Level, Host, Path, Message string
	Tags                             []string
}

// Fields are views of the parts of one line.
type Fields struct {
	Time, Level, Host, Path, Message []byte
	Tags                             [TagsInLine][]byte
}

// Cut sets f from the first line of body and returns the other lines.
func (f *Fields) Cut(body []byte) []byte {
	f.Time, body = cut(body, ' ')
	f.Level, body = cut(body, ' ')
	f.Host, body = cut(body, ' ')
	f.Path, body = cut(body, ' ')
	f.Tags[0], body = cut(body, ',')
	f.Tags[1], body = cut(body, ',')
	f.Tags[2], body = cut(body, ' ')
	f.Message, body = cut(body, '\n')
	return body
}

func cut(b []byte, separator byte) (before, after []byte) {
	i := bytes.IndexByte(b, separator)
	return b[:i], b[i+1:]
}

// AppendSummary appends about 200 bytes that depend on every entry.
func AppendSummary(dst []byte, entries []Entry) []byte {
	var errors, size int
	longest := &entries[0]
	for i := range entries {
		e := &entries[i]
		if e.Level == "ERROR" {
			errors++
		}
		if len(e.Message) > len(longest.Message) {
			longest = e
		}
		size += len(e.Time) + len(e.Host) + len(e.Path) + len(e.Tags[0]) + len(e.Tags[1]) + len(e.Tags[2])
	}
	dst = strconv.AppendInt(append(dst, "errors="...), int64(errors), 10)
	dst = strconv.AppendInt(append(dst, " size="...), int64(size), 10)
	for _, part := range [...]string{
		" from=", entries[0].Time, " to=", entries[len(entries)-1].Time, " host=", longest.Host, " path=", longest.Path,
		" tags=", longest.Tags[0], ",", longest.Tags[1], ",", longest.Tags[2], " longest=", longest.Message, "\n",
	} {
		dst = append(dst, part...)
	}
	return dst
}

// makeBodies returns requests whose lines have about 120 bytes.
func makeBodies() [][]byte {
	var random workload.Rand
	pick := func(words ...string) string { return words[random.Below(len(words))] }
	bodies := make([][]byte, 256)
	for i := range bodies {
		for range Lines {
			bodies[i] = fmt.Appendf(bodies[i], "2026-03-14T%02d:%02d:%02d.%03dZ %s web-%02d.internal /api/v2/%s/%d %s,%s,%s %s after %d ms\n",
				random.Below(24), random.Below(60), random.Below(60), random.Below(1000),
				pick("INFO", "INFO", "DEBUG", "WARN", "ERROR"), random.Below(100),
				pick("orders", "customers", "items", "sessions"), random.Below(1_000_000),
				pick("eu-west", "us-east", "ap-south"), pick("canary", "stable"), pick("mobile", "web", "partner"),
				pick("request completed", "upstream timed out", "cache miss, loaded", "connection reset by peer"), random.Below(5000))
		}
	}
	return bodies
}
