package selector_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"wsrgate/store/message"
	"wsrgate/store/selector"
)

func sample(tb testing.TB) *message.Header {
	h := &message.Header{ID: "ID:7", Type: "order", Priority: 6, Timestamp: time.UnixMilli(1_700_000_000_123)}
	for _, p := range [][3]string{
		{"from", "string", "四次元太郎"}, {"差出人", "string", "山"}, {"s", "string", "it's 50%_"}, {"digits", "string", "7"},
		{"empty", "string", ""}, {"emoji", "string", "a😀b"}, {"on", "boolean", "true"}, {"off", "boolean", "false"},
		{"b", "byte", "127"}, {"n", "int", "7"}, {"top", "int", "2147483647"}, {"least", "long", "-9223372036854775808"},
		{"odd", "long", "16777217"}, {"f", "float", "0.1"}, {"d", "double", "0.1"}, {"nan", "double", "NaN"}, {"ın", "int", "1"},
	} {
		h.Properties = h.Properties.With(p[0], typed(tb, p[1], p[2]))
	}
	return h
}

func typed(tb testing.TB, kindName, text string) message.Value {
	tb.Helper()
	kind, err := message.ParseKind(kindName)
	if err != nil {
		tb.Fatal(err)
	}
	v, err := message.ParseValue(kind, text)
	if err != nil {
		tb.Fatal(err)
	}
	return v
}

type failer interface{ Fatalf(string, ...any) }

func compile(t failer, text string) *selector.Selector {
	s, err := selector.Parse(text)
	if err != nil {
		t.Fatalf("%.80s: %v", text, err)
	}
	return s
}

// verdict tells false from unknown by trying the negation.
func verdict(t failer, text string, h *message.Header) string {
	switch {
	case compile(t, text).Match(h):
		return "true"
	case compile(t, "NOT ("+text+")").Match(h):
		return "false"
	}
	return "unknown"
}

var verdicts = map[string][]string{
	"true": {
		"from = '四次元太郎'", "差出人 IN ('山', '川')", "s = 'it''s 50%_'", "empty = ''", "ın = 1", "on", "on <> off", "(n > 1) = on",
		"JMSMessageID = 'ID:7' and JMSType = 'order' aNd JMSPriority = 6", "JMSTimestamp = 1700000000123",
		"JMSDeliveryMode = 'PERSISTENT'", "JMSCorrelationID IS NULL", "empty IS NOT NULL", "N IS NULL",
		"n = 07 AND n = 0x7 AND n = 0b111 AND n = 7L AND n = 7. AND n = .7e1 AND n = 70E-1 AND n = 7f AND n = 7D",
		"010 = 8", "0x1e+1 = 31", "0x1p-1 = .5", "1_000 = 1e3", "09.5 = 9.5", "0xFFFFFFFFFFFFFFFFL = -1",
		"least = -9223372036854775808", "least / -1 = least", "n / 2 = 3", "-n / 2 = -3", "n / 2.0 = 3.5", "- -n = +n",
		"1 + 2 * 3 - 4 / 2 = 5", "10 - 3 - 2 = 5", "b + b = 254", "top + 1 < 0", "top + 1L > 0", "n / 0.0 > 1e308",
		"f = 0.1f", "d = 0.1", "f <> d", "odd = 16777216f", "odd <> 16777216.0", "nan <> nan",
		"n BETWEEN 7 AND 7", "n NOT BETWEEN absent AND 6", "n BETWEEN 1 AND 9 AND on", "absent OR on", "on OR on AND off",
		"from LIKE '四_元%'", "emoji LIKE 'a_b'", "empty LIKE '%%'", "s LIKE '%!%!_' ESCAPE '!'", "s LIKE 'it%' ESCAPE 'i'",
		"s LIKE '%山%山_' ESCAPE '山'", "s NOT LIKE 'IT%'", "from NOT IN ('x')", "n\t=\f7\r\n",
	},
	"false": {
		"off", "digits = 7", "digits <> 7", "digits > 1", "on = 1", "from < s", "from <= from", "on >= on", "nan = nan", "nan < 1",
		"f = 0.1", "absent AND off", "NOT on AND off", "n BETWEEN 8 AND 6", "digits BETWEEN 1 AND 9", "digits NOT BETWEEN 1 AND 2",
		"from LIKE '四次元'", "emoji LIKE 'a__b'", "digits LIKE '7%7'", "empty LIKE '%_%'", "from IN ('四')",
	},
	"unknown": {
		"absent", "absent = absent", "absent <> 1", "absent + 1 > 0", "absent AND on", "absent OR off", "JMSCorrelationID = ''",
		"absent IN ('a')", "absent NOT LIKE 'a'", "n BETWEEN absent AND 9", "n / 0 = 0", "digits + 1 = 8", "+digits = 7",
		"n", "from", "n LIKE '7'", "n NOT IN ('7')",
	},
}

func TestMatch(t *testing.T) {
	h := sample(t)
	for want, texts := range verdicts {
		for _, text := range texts {
			if got := verdict(t, text, h); got != want {
				t.Errorf("%s is %s, want %s", text, got, want)
			}
			s := compile(t, text)
			if n := testing.AllocsPerRun(5, func() { s.Match(h) }); n != 0 || s.String() != text {
				t.Errorf("%s: %v allocations, text %q", text, n, s)
			}
		}
	}
}

func TestBlankSelectsEverything(t *testing.T) {
	for _, text := range []string{"", " \r\n\t", "\uFEFF"} {
		if s := compile(t, text); s != nil || !s.Match(&message.Header{}) || s.String() != "" {
			t.Errorf("%q gave %v", text, s)
		}
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		text     string
		position int
		expected string
	}{
		{"差出人 == '山'", 5, "an operator"}, {"a != 1", 3, "an operator"}, {"a\u3000= 1", 2, "an operator"},
		{"a = 1 = 2", 7, "an operator"}, {"a.b = 1", 2, "an operator"}, {"(a = 1", 7, `")"`}, {"a = ", 5, "an identifier"},
		{`a = "x"`, 5, "single quotes"}, {"a = 'x''", 5, "closing quote"}, {"a = '", 5, "closing quote"}, {"a = '\xff'", 5, "UTF-8"},
		{"a = NULL", 5, "IS NULL"}, {"in = 1", 1, "an identifier"}, {"1 + 2", 1, "a condition"}, {"a AND 'x'", 7, "a condition"},
		{"NOT 1", 5, "a condition"}, {"a > 'x'", 5, "a number"}, {"TRUE < a", 1, "a number"}, {"'x' + 1 = a", 1, "a number"},
		{"-(a > 1) = 1", 2, "a number"}, {"'x' = 1", 7, "a string"}, {"a BETWEEN 1 OR 2", 13, "AND"},
		{"a IN ()", 7, "a string"}, {"a IN ('x' 'y')", 11, `","`}, {"a + 1 IS NULL", 1, "an identifier"},
		{"'x' LIKE 'x'", 1, "an identifier"}, {"a LIKE 'x' ESCAPE ''", 19, "one character"}, {"a NOT NULL", 7, "BETWEEN"},
		{"a IS 1", 6, "NULL"}, {"JMSExpiration > 0", 1, "JMSPriority"},
		{"a = 9223372036854775808", 5, "fits"}, {"a = 1e999", 5, "fits"}, {"a = 08", 5, "Java"}, {"a = 0o7", 5, "Java"},
		{"a = 1x", 5, "Java"}, {"a = 1.5L", 5, "Java"}, {"a = 1df", 5, "Java"},
		{strings.Repeat("(", 201) + "a" + strings.Repeat(")", 201), 201, "200 levels"},
		{strings.Repeat("NOT ", 10_000) + "a", 801, "200 levels"},
		{strings.Repeat("-", 60_000) + "a = 1", 201, "200 levels"},
		{strings.Repeat("a", selector.MaxLength+1), selector.MaxLength + 1, "64 KiB"},
	} {
		_, err := selector.Parse(c.text)
		e, ok := errors.AsType[*selector.Error](err)
		if !ok || e.Position != c.position || !strings.Contains(e.Expected, c.expected) {
			t.Errorf("%.40s: got %v, want %s at %d", c.text, err, c.expected, c.position)
		}
	}
}

func TestLargestSelectors(t *testing.T) {
	h := sample(t)
	h.Properties = h.Properties.With("long", message.String(strings.Repeat("a", 10_000)))
	for _, text := range []string{
		strings.Repeat("(", selector.MaxDepth) + "on" + strings.Repeat(")", selector.MaxDepth),
		strings.Repeat("(off) OR ", 7000) + "on",
		strings.Repeat("on AND ", 9000) + "on",
		strings.Repeat("1+", 32_000) + "n = 32007",
		inList(7000),
		"long NOT LIKE '" + strings.Repeat("%a_", 1000) + "%b%'",
	} {
		if !compile(t, text).Match(h) {
			t.Errorf("%.40s… does not match", text)
		}
	}
}

func inList(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "'%d',", i)
	}
	return "digits IN (" + b.String() + "'')"
}

func FuzzParse(f *testing.F) {
	for _, texts := range verdicts {
		for _, text := range texts {
			f.Add(text)
		}
	}
	h := sample(f)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := selector.Parse(text)
		if err != nil {
			e, ok := errors.AsType[*selector.Error](err)
			if !ok || e.Position < 1 || e.Position > utf8.RuneCountInString(text)+1 {
				t.Fatalf("an error with no place in the text: %v", err)
			}
			return
		}
		if opposite, err := selector.Parse("NOT (" + s.String() + ")"); s.Match(h) && err == nil && opposite.Match(h) {
			t.Fatal("both the selector and its negation match")
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	h := sample(b)
	for _, c := range [][2]string{
		{"string", "from = '四次元太郎'"}, {"number", "n > 5"}, {"like", "s LIKE '%5_%'"}, {"in-5000", inList(5000)},
		{"compound", "JMSType = 'order' AND n * 2 BETWEEN 10 AND 20 AND (off OR from <> 'x')"},
	} {
		s := compile(b, c[1])
		b.Run(c[0], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Match(h)
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		compile(b, "JMSType = 'order' AND n * 2 BETWEEN 10 AND 20 AND from LIKE '四%'")
	}
}
