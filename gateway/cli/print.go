package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/term"

	"wsrgate/gateway/internal/rest"
)

// escapeControls escapes each character that a terminal would act on rather than show, except those in keep.
// The \u form is also JSON's, so it changes no document's meaning.
func escapeControls(s, keep string) string {
	var b strings.Builder
	for _, r := range strings.ToValidUTF8(s, string(utf8.RuneError)) {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func printJSON[T any](out io.Writer, value T) error {
	data, err := json.Marshal(value, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = fmt.Fprintln(out, escapeControls(string(data), "\n"))
	}
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// tabulate lays out one row for each item, or returns the text none if there are no items.
// The headings are separated by commas. A # after a heading marks a column of numbers, which is aligned right.
func tabulate[T any](items []T, none, headings string, row func(T) []string) string {
	if len(items) == 0 {
		return none
	}
	t := table.NewWriter()
	t.Style().Options, t.Style().Box.PaddingLeft, t.Style().Box.PaddingRight = table.OptionsNoBordersAndSeparators, "", "  "
	t.SuppressTrailingSpaces()
	var head table.Row
	var numbers []table.ColumnConfig
	for heading := range strings.SplitSeq(headings, ",") {
		heading, isNumber := strings.CutSuffix(heading, "#")
		head = append(head, heading)
		if isNumber {
			numbers = append(numbers, table.ColumnConfig{Number: len(head), Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	t.AppendHeader(head)
	t.SetColumnConfigs(numbers)
	for _, item := range items {
		var cells table.Row
		for _, cell := range row(item) {
			cells = append(cells, cmp.Or(escapeControls(cell, ""), "-"))
		}
		t.AppendRow(cells)
	}
	return t.Render()
}

// abbreviate shortens free text to one line that fits a table's cell.
func abbreviate(s string) string {
	runes := []rune(strings.Join(strings.Fields(s[:min(len(s), 1000)]), " "))
	if len(runes) > 80 {
		runes = append(runes[:79], '…')
	}
	return string(runes)
}

func number[N int | uint64](n N) string { return strconv.FormatUint(uint64(n), 10) }

func plural[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func formatTime(t rest.Millis) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format("2006-01-02T15:04:05.000Z07:00")
}

func age(t rest.Millis) string {
	if t.IsZero() {
		return ""
	}
	return max(time.Since(t.Time), 0).Round(time.Second).String()
}

// nextPageHint says how to get the next page, if there is one.
func nextPageHint(next string) string {
	if next == "" {
		return ""
	}
	return "\nThere may be more: add --after " + next
}
