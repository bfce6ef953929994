package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"wsrgate/store/selector"
)

// A lineError is a mistake in the file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%d: %v", e.line, e.err) }

// scalar gives a node's text to parse, and its line to any error.
func scalar(node ast.Node, parse func(text string) error) error {
	var text string
	err := yaml.NodeToValue(node, &text)
	if err != nil {
		err = errors.New("expected a single value here")
	} else {
		err = parse(text)
	}
	if err != nil {
		return &lineError{node.GetToken().Position.Line, err}
	}
	return nil
}

// A Duration is written as 500ms, 30s, 5m, 12h or 7d.
type Duration time.Duration

// ParseDuration reads a Go duration that is not negative, or a number of days.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.40q is not a duration: write it with a unit, as 500ms, 30s, 5m, 12h or 7d", text)
	}
	return d, nil
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (d *Duration) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(text string) error {
		parsed, err := ParseDuration(text)
		*d = Duration(parsed)
		return err
	})
}

// Std returns d as a time.Duration.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// A Rate is a limit on calls, written as 5/s, 100/m, 1000/h or 1/10s. The zero Rate is no limit.
type Rate struct {
	// Interval is the least time from the start of one call to the start of the next.
	Interval time.Duration
}

var rateUnits = map[string]string{
	"s": "1s", "sec": "1s", "second": "1s", "m": "1m", "min": "1m", "minute": "1m", "h": "1h", "hour": "1h", "d": "1d", "day": "1d",
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (r *Rate) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(text string) error {
		number, unit, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
		calls, errCalls := strconv.ParseFloat(number, 64)
		period, errPeriod := ParseDuration(cmp.Or(rateUnits[unit], unit))
		interval := float64(period) / calls
		if errCalls != nil || errPeriod != nil || !(interval >= 1 && interval < math.MaxInt64) {
			return fmt.Errorf("%.40q is not a rate: write it as 5/s, 100/m, 1000/h or 1/10s", text)
		}
		r.Interval = time.Duration(interval)
		return nil
	})
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (s *Selector) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(text string) (err error) {
		s.Compiled, err = selector.Parse(text)
		return err
	})
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (v *Version) UnmarshalYAML(node ast.Node) error {
	v.IsSet = true
	return scalar(node, func(text string) error { return v.Value.UnmarshalText([]byte(text)) })
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (p *Protocol) UnmarshalYAML(node ast.Node) error {
	return scalar(node, func(text string) error { return p.Value.UnmarshalText([]byte(text)) })
}

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (p *Pattern) UnmarshalYAML(node ast.Node) error {
	p.IsSet = true
	return scalar(node, func(text string) error { return p.Value.UnmarshalText([]byte(text)) })
}

// A Secret comes from the environment or a file, so that the configuration can be shown to anyone.
type Secret struct {
	env, file string
	value     string
}

// UnmarshalYAML implements yaml.NodeUnmarshaler. Its error does not repeat what was written.
func (s *Secret) UnmarshalYAML(node ast.Node) error {
	var source struct{ Env, File string }
	if err := yaml.NodeToValue(node, &source, yaml.Strict()); err != nil || (source.Env == "") == (source.File == "") {
		return &lineError{node.GetToken().Position.Line, errors.New("a secret is not written here: use {env: NAME} or {file: PATH}")}
	}
	s.env, s.file = source.Env, source.File
	return nil
}

// Value returns the secret, or "" if none is configured.
func (s Secret) Value() string { return s.value }

// String keeps the secret out of logs.
func (s Secret) String() string { return "(secret)" }
