package conformance

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Status is the verdict on a case.
type Status string

// The verdicts.
const (
	Passed   Status = "passed"
	Failed   Status = "FAILED"
	Declined Status = "declined" // the peer does not offer the feature, or speaks another protocol instead
	Skipped  Status = "skipped"  // the case could not be judged
)

// Result is the outcome of one case.
type Result struct {
	Case
	Status   Status
	Expected string // on a failure
	Observed string // on a failure; or why the case was declined or skipped; or what a pass left unchecked
	Exchange string // on a failure, the last HTTP messages
	Elapsed  time.Duration
}

func (r Result) err() error {
	if r.Status != Failed {
		return nil
	}
	return fmt.Errorf("expected %s; observed %s", r.Expected, printable(r.Observed))
}

// Report holds the results of a run, topic by topic.
type Report []Result

// Count is the number of cases with a status.
func (rep Report) Count(status Status) (n int) {
	for _, r := range rep {
		if r.Status == status {
			n++
		}
	}
	return n
}

// Err is not nil if a case failed, or if none passed: a run that showed nothing is no success.
func (rep Report) Err() error {
	if n := rep.Count(Failed); n > 0 {
		return fmt.Errorf("%d of %d cases failed", n, len(rep))
	}
	if rep.Count(Passed) == 0 {
		return errors.New("no case passed")
	}
	return nil
}

// String is the case as it is listed: its ID, its requirement and what that rests on.
func (c Case) String() string {
	grounds := string(c.Basis)
	if len(c.Rules) > 0 {
		numbers := make([]string, len(c.Rules))
		for i, n := range c.Rules {
			numbers[i] = strconv.Itoa(n)
		}
		grounds += "; rule " + strings.Join(numbers, ", ")
	}
	return fmt.Sprintf("%s: %s [%s]", c.ID, c.Requirement, grounds)
}

func (c Case) topic() string {
	topic, _, _ := strings.Cut(c.ID, "/")
	return topic
}

func (r Result) detail() string {
	return fmt.Sprintf("expected: %s\nobserved: %s\n\n%s", r.Expected, r.Observed, r.Exchange)
}

// WriteText writes one line a case, then each failure in full, then the totals.
func (rep Report) WriteText(w io.Writer) error {
	var b strings.Builder
	for i, r := range rep {
		if i > 0 && r.topic() != rep[i-1].topic() {
			b.WriteString("\n")
		}
		fmt.Fprintf(&b, "%-9s%s\n", r.Status, r.Case)
		if r.Status != Failed && r.Observed != "" {
			fmt.Fprintf(&b, "%9s(%s)\n", "", r.Observed)
		}
	}
	for _, r := range rep {
		if r.Status == Failed {
			fmt.Fprintf(&b, "\n%s %s\n    %s\n", r.Status, r.Case, strings.ReplaceAll(r.detail(), "\n", "\n    "))
		}
	}
	fmt.Fprintf(&b, "\n%d cases: %d passed, %d failed, %d declined, %d skipped\n",
		len(rep), rep.Count(Passed), rep.Count(Failed), rep.Count(Declined), rep.Count(Skipped))
	_, err := io.WriteString(w, printable(b.String()))
	return err
}

// printable keeps a peer's bytes from driving the terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes JUnit XML. The format has no "declined", so such a case is a skip whose message says so.
func (rep Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "wsrgate conformance", Tests: len(rep), Failures: rep.Count(Failed), Skipped: rep.Count(Declined) + rep.Count(Skipped)}
	for _, r := range rep {
		c := junitCase{Class: r.topic(), Name: r.String(), Time: fmt.Sprintf("%.3f", r.Elapsed.Seconds())}
		switch r.Status {
		case Failed:
			c.Failure = &junitNote{r.err().Error(), r.detail()}
		case Declined, Skipped:
			c.Skipped = &junitNote{Message: string(r.Status) + ": " + r.Observed}
		}
		suite.Cases = append(suite.Cases, c)
	}
	out, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	_, writeErr := fmt.Fprintf(w, "%s%s\n", xml.Header, out)
	return cmp.Or(err, writeErr)
}
