package selector_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/store/message"
)

func TestLikeAgreesWithRegexp(t *testing.T) {
	translation := map[string]string{"%": ".*", "_": ".", "!%": "%", "!_": "_", "!!": "!", "a": "a", "山": "山", "😀": "😀"}
	piece := rapid.SampledFrom([]string{"%", "_", "a", "山", "😀", "!%", "!_", "!!"})
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a山😀%_!\n")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(piece, 0, 6).Draw(t, "pattern")
		expr := ""
		for _, p := range pieces {
			expr += translation[p]
		}
		oracle := regexp.MustCompile("(?s)^" + expr + "$")
		s := compile(t, "v LIKE '"+strings.Join(pieces, "")+"' ESCAPE '!'")
		for _, v := range rapid.SliceOfN(text, 50, 50).Draw(t, "values") {
			h := &message.Header{Properties: message.Fields{{Name: "v", Value: message.String(v)}}}
			if got := s.Match(h); got != oracle.MatchString(v) {
				t.Fatalf("%s on %q is %v", s, v, got)
			}
		}
	})
}

// formula draws a condition, and its truth as 0 (false), 1 (unknown) or 2 (true).
func formula(t *rapid.T, depth int) (string, int) {
	shape := rapid.IntRange(0, 3).Draw(t, "shape")
	if depth == 0 || shape == 0 {
		x, y := rapid.Int32().Draw(t, "x"), rapid.Int32Min(1).Draw(t, "y")
		truth := rapid.IntRange(0, 2).Draw(t, "truth")
		return fmt.Sprintf("%d * n - %d / %d %s %d", x, x, y, []string{"<>", "= absent +", "="}[truth], x*7-x/y), truth
	}
	a, p := formula(t, depth-1)
	if shape == 1 {
		return "NOT " + a, 2 - p
	}
	b, q := formula(t, depth-1)
	if shape == 2 {
		return "(" + a + " AND " + b + ")", min(p, q)
	}
	return "(" + a + " OR " + b + ")", max(p, q)
}

func TestLogicAndIntArithmeticAgreeWithAModel(t *testing.T) {
	h := sample(t)
	rapid.Check(t, func(t *rapid.T) {
		text, truth := formula(t, 5)
		if got, want := verdict(t, text, h), []string{"false", "unknown", "true"}[truth]; got != want {
			t.Fatalf("%s is %s, want %s", text, got, want)
		}
	})
}
