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

// inert spells out each character that a terminal would act on rather than show, except those in keep.
// The \u form is also JSON's, so it changes no document's meaning.
func inert(s, keep string) string {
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
		_, err = fmt.Fprintln(out, inert(string(data), "\n"))
	}
	return err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// tabulate lays out one row for each item, or says none if there is no item. A heading that ends in # is of numbers.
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
		if head = append(head, heading); isNumber {
			numbers = append(numbers, table.ColumnConfig{Number: len(head), Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
	}
	t.AppendHeader(head)
	t.SetColumnConfigs(numbers)
	for _, item := range items {
		var cells table.Row
		for _, cell := range row(item) {
			cells = append(cells, cmp.Or(inert(cell, ""), "-"))
		}
		t.AppendRow(cells)
	}
	return t.Render()
}

// brief cuts free text down to a table's cell.
func brief(s string) string {
	runes := []rune(strings.Join(strings.Fields(s[:min(len(s), 1000)]), " "))
	if len(runes) > 80 {
		runes = append(runes[:79], '…')
	}
	return string(runes)
}

func number[N int | uint64](n N) string { return strconv.FormatUint(uint64(n), 10) }

func counted[N int | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func moment(t rest.Millis) string {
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

// more says how to get the next page, if there is one.
func more(next string) string {
	if next == "" {
		return ""
	}
	return "\nThere may be more: add --after " + next
}
