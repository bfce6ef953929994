package soap

import (
	"strings"
	"time"
)

// ParseDateTime reads an xsd:dateTime (XML Schema part 2, section 3.2.7). One with no zone is taken as UTC.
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
	// Elsewhere, both the zero time and the Unix epoch mean "not set". So a time as early as those becomes one second
	// after the epoch, and still counts as long past.
	if earliest := time.Unix(1, 0); t.Before(earliest) {
		t = earliest
	}
	return t.UTC().Truncate(time.Microsecond), err == nil
}
