package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"wsrgate/gateway/internal/rest/admin"
)

type historyCmd struct {
	Any string `arg:"" optional:"" name:"id" help:"A message id or a correlation id: show where those messages are, and all their events."`

	CorrelationID string `name:"correlation-id" placeholder:"ID" help:"Only messages with this correlation id."`
	Service       string `placeholder:"NAME" help:"Only those that went to this service."`
	Queue         string `placeholder:"NAME" predictor:"queue" help:"Only those that were in this queue."`
	Since         string `placeholder:"WHEN" help:"Accepted at or after an RFC 3339 time, or a duration ago such as 15m."`
	Until         string `placeholder:"WHEN" help:"Accepted before then."`
	Limit         int    `default:"50" help:"How many, up to 1000."`
	After         string `placeholder:"TOKEN" help:"Go on from an earlier page."`
	remote
}

func (c *historyCmd) Run(ctx context.Context, out io.Writer) error {
	limit := fmt.Sprint(c.Limit)
	if c.Any != "" {
		if c.CorrelationID+c.Service+c.Queue+c.Since+c.Until+c.After != "" {
			return errors.New("give an id or filters, not both")
		}
		return getAndPrint(ctx, &c.remote, out, "/search", map[string]string{"q": c.Any, "limit": limit}, describeTrails)
	}
	query := map[string]string{
		"correlation_id": c.CorrelationID, "service": c.Service, "queue": c.Queue, "since": c.Since, "until": c.Until, "after": c.After, "limit": limit,
	}
	gateway, err := c.client()
	if err != nil {
		return err
	}
	page, err := gateway.History(ctx, query)
	if err != nil {
		return err
	}
	return report(&c.remote, out, page, func(page admin.Trails) string {
		return tabulate(page.Trails, "No messages.", "id,accepted,correlation id,state,queue,last event", func(t admin.Trail) []string {
			last := ""
			for _, e := range t.Events {
				last = string(e.Kind) + " " + e.Service + " " + e.Detail
			}
			return []string{t.ID, formatTime(t.Accepted), abbreviate(t.CorrelationID), t.State, t.Queue, abbreviate(last)}
		}) + nextPageHint(page.Next)
	})
}

func describeTrails(found admin.Trails) string {
	if len(found.Trails) == 0 {
		return "No message in the history or in a queue has that id or correlation id."
	}
	var parts []string
	for _, t := range found.Trails {
		title := t.ID
		if t.CorrelationID != "" {
			title += " (" + t.CorrelationID + ")"
		}
		parts = append(parts, escapeControls(fmt.Sprintf("%s  state: %s  queue: %s", title, t.State, t.Queue), "")+"\n"+
			tabulate(t.Events, "Its history is not kept.", "time,event,queue,service,detail", func(e admin.Event) []string {
				return []string{formatTime(e.Time), string(e.Kind), e.Queue, e.Service, e.Detail}
			}))
	}
	return strings.Join(parts, "\n\n")
}
