package wsr

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func formatDateTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z") }

var xsdDuration = regexp.MustCompile(`^P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d*)?|\.\d+)S)?)?$`)

// ParseDuration reads an xsd:duration that is not negative. A year and a month
// count as their longest, so that a group never closes before its sender expects.
func ParseDuration(s string) (time.Duration, bool) {
	s = strings.TrimSpace(s)
	m := xsdDuration.FindStringSubmatch(s)
	if m == nil || s == "P" || strings.HasSuffix(s, "T") {
		return 0, false
	}
	const day, twoCenturies = 86400, 200 * 366 * 86400
	seconds := 0.0
	for i, unit := range [...]float64{366 * day, 31 * day, day, 3600, 60, 1} {
		if m[i+1] != "" {
			n, _ := strconv.ParseFloat(m[i+1], 64) // only digits; too many give infinity
			seconds += n * unit
		}
	}
	return time.Duration(math.Min(seconds, twoCenturies) * float64(time.Second)), true
}

// ParseNumber reads an xsd:unsignedLong.
func ParseNumber(s string) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(s), "+"), 10, 64)
	return n, err == nil
}
