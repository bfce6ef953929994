package soap

import (
	"strings"
	"time"
)

// ParseDateTime reads an xsd:dateTime. One with no zone is taken as UTC.
func ParseDateTime(s string) (time.Time, bool) {
	s = strings.TrimSpace(s)
	if len(s) > 19 && (s[len(s)-1] == 'Z' || strings.ContainsAny(s[19:], "+-")) {
		return parseZoned(s)
	}
	return parseZoned(s + "Z")
}

func parseZoned(s string) (time.Time, bool) {
	date, rest, endOfDay := strings.Cut(s, "T24:00:00")
	if endOfDay {
		s = date + "T00:00:00" + rest
	}
	t, err := time.Parse(time.RFC3339Nano, s)
	if endOfDay {
		t = t.AddDate(0, 0, 1)
	}
	// The zero time and the epoch both read as "not set", and either is simply long past.
	if earliest := time.Unix(1, 0); t.Before(earliest) {
		t = earliest
	}
	return t.UTC().Truncate(time.Microsecond), err == nil
}
