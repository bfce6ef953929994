package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"wsrgate/gateway/client"
	"wsrgate/gateway/internal/rest"
	"wsrgate/store/message"
)

// pageFlags choose a page of a queue.
type pageFlags struct {
	Selector string `short:"s" placeholder:"SELECTOR" help:"Only the messages that match a JMS selector."`
	Limit    int    `default:"50" help:"How many, up to 1000."`
	After    string `placeholder:"TOKEN" help:"Go on from an earlier page."`
	remote
}

// browse fetches bodies only for JSON: a table has no room for them.
func (c *pageFlags) browse(ctx context.Context, out io.Writer, queue, headings string, row func(rest.Message) []string) error {
	query := map[string]string{"selector": c.Selector, "limit": fmt.Sprint(c.Limit), "after": c.After, "bodies": fmt.Sprint(c.JSON)}
	return getAndPrint(ctx, &c.remote, out, client.QueuePath(queue)+"/messages", query, func(page rest.Messages) string {
		return tabulate(page.Messages, "No messages.", headings, row) + nextPageHint(page.Next)
	})
}

type browseCmd struct {
	Queue string `arg:"" predictor:"queue" help:"The queue."`
	ID    string `arg:"" optional:"" help:"A message to show whole."`
	pageFlags
}

func (c *browseCmd) Run(ctx context.Context, out io.Writer) error {
	if c.ID != "" {
		return showMessage(ctx, &c.remote, out, c.Queue, c.ID)
	}
	return c.browse(ctx, out, c.Queue, "id,sent,state,priority#,deliveries#,bytes#,correlation id,type", func(m rest.Message) []string {
		return []string{m.ID, formatTime(m.Timestamp), m.State, priorityOf(m), number(m.DeliveryCount), number(m.Size), abbreviate(m.CorrelationID), abbreviate(m.Type)}
	})
}

func priorityOf(m rest.Message) string {
	if m.Priority == nil {
		return ""
	}
	return number(*m.Priority)
}

func showMessage(ctx context.Context, r *remote, out io.Writer, queue, id string) error {
	return getAndPrint(ctx, r, out, client.QueuePath(queue)+"/message", map[string]string{"id": id}, describeMessage)
}

func describeMessage(m rest.Message) string {
	headers := slices.DeleteFunc([][]string{
		{"id", m.ID}, {"queue", m.Destination}, {"state", m.State}, {"sent", formatTime(m.Timestamp)}, {"expires", formatTime(m.Expiration)},
		{"correlation id", m.CorrelationID}, {"type", m.Type}, {"reply to", m.ReplyTo}, {"priority", priorityOf(m)},
		{"deliveries", number(m.DeliveryCount)}, {"last error", m.LastError}, {"body", strings.TrimSpace(m.BodyType + " " + m.ContentType)},
	}, func(row []string) bool { return row[1] == "" })
	field := func(f message.Field) []string { return []string{f.Name, f.Value.Kind().String(), f.Value.String()} }
	sections := []string{
		tabulate(headers, "", "header,value", func(row []string) []string { return row }),
		tabulate(m.Properties, "", "property,type,value", field),
		tabulate(m.Attachments, "", "attachment,type,bytes#", func(a rest.Attachment) []string {
			return []string{a.ContentID, a.ContentType, number(len(a.Bytes))}
		}),
		tabulate(m.Map, "", "entry,type,value", field),
		tabulate(m.Stream, "", "type,value", func(v rest.Value) []string { return field(message.Field{Value: v.Value})[1:] }),
		strings.Join(m.SOAPHeaders, "\n"),
	}
	if m.Text != nil {
		sections = append(sections, strings.ReplaceAll(*m.Text, "\r\n", "\n"))
	} else if m.Bytes != nil {
		sections = append(sections, plural(len(m.Bytes), "byte")+", which --json gives in base64.")
	}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n\n")
}

type receiveCmd struct {
	Queue    string        `arg:"" predictor:"queue" help:"The queue."`
	Selector string        `short:"s" placeholder:"SELECTOR" help:"Only the messages that match a JMS selector."`
	Max      int           `default:"1" help:"The most to take, up to 1000."`
	Wait     time.Duration `default:"0s" help:"How long to wait for the first, up to 5m."`
	remote
}

// Run acknowledges the messages only after it has written them out. If the write fails, it releases them.
func (c *receiveCmd) Run(ctx context.Context, out io.Writer) error {
	gateway, err := c.client()
	if err != nil {
		return err
	}
	path := client.QueuePath(c.Queue)
	take := rest.Take{Max: c.Max, Wait: rest.Duration(c.Wait), Lease: rest.Duration(5 * time.Minute), Selector: c.Selector}
	taken, err := client.Post[rest.Messages](ctx, gateway, path+"/receive", take)
	if err != nil {
		return err
	}
	var receipts []string
	for i := range taken.Messages {
		receipts = append(receipts, taken.Messages[i].Receipt)
		taken.Messages[i].Receipt = ""
	}
	if err := c.write(out, taken); err != nil {
		_, _ = client.Post[struct{}](ctx, gateway, path+"/release", rest.Release{Receipts: receipts}) // if this fails too, they return when their lease ends
		return fmt.Errorf("%w; the messages stay in the queue", err)
	}
	if len(receipts) == 0 {
		fmt.Fprintln(os.Stderr, "No messages.")
		return nil
	}
	if _, err := client.Post[rest.SentMany](ctx, gateway, path+"/ack", rest.Ack{Receipts: receipts}); err != nil {
		return fmt.Errorf("the messages were printed, but may be delivered again: %w", err)
	}
	return nil
}

// write prints the messages. If out is a file it is synced, because the messages are acknowledged next.
func (c *receiveCmd) write(out io.Writer, taken rest.Messages) error {
	if err := c.print(out, taken); err != nil {
		return err
	}
	if file, ok := out.(*os.File); ok {
		if info, _ := file.Stat(); info != nil && info.Mode().IsRegular() {
			return file.Sync()
		}
	}
	return nil
}

// print writes only the bodies if that loses no content, and otherwise JSON.
func (c *receiveCmd) print(out io.Writer, taken rest.Messages) error {
	terminal, single := isTerminal(out), c.Max == 1
	needsJSON := func(m rest.Message) bool {
		// Raw bytes cannot be shown on a terminal, and nothing would mark where one such body ends and the next begins.
		printable := m.Text != nil || m.Bytes != nil && !terminal && single
		return !printable || len(m.Attachments) > 0
	}
	if c.JSON || slices.ContainsFunc(taken.Messages, needsJSON) {
		return printJSON(out, taken)
	}
	for _, m := range taken.Messages {
		body := m.Bytes
		if m.Text != nil {
			body = []byte(*m.Text)
		}
		if terminal {
			body = []byte(escapeControls(strings.ReplaceAll(string(body), "\r\n", "\n"), "\n\t"))
		}
		if terminal || !single {
			body = append(body, '\n')
		}
		if _, err := out.Write(body); err != nil {
			return err
		}
	}
	return nil
}
