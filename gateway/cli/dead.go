package cli

import (
	"context"
	"io"

	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/rest/admin"
	"wsrgate/store/message"
)

type deadCmd struct {
	Reasons deadReasonsCmd `cmd:"" default:"withargs" help:"Count the dead letters by reason and queue."`
	List    deadListCmd    `cmd:"" help:"List dead letters."`
	Show    deadShowCmd    `cmd:"" help:"Show a dead letter whole."`
	Redrive deadRedriveCmd `cmd:"" help:"Put dead letters back in the queues that they came from."`
	Delete  deadDeleteCmd  `cmd:"" help:"Delete dead letters."`
}

type deadReasonsCmd struct {
	Selector string `short:"s" placeholder:"SELECTOR" help:"Count only those that match a JMS selector."`
	remote
}

func (c *deadReasonsCmd) Run(ctx context.Context, out io.Writer) error {
	return getAndPrint(ctx, &c.remote, out, "/dead", map[string]string{"selector": c.Selector}, func(dead admin.Dead) string {
		return tabulate(dead.Groups, "No dead letters.", "reason,queue,count#,peer may have#,last,its detail", func(g admin.DeadGroup) []string {
			return []string{string(g.Reason), g.Queue, number(g.Count), number(g.PeerMayHave), formatTime(g.Last), abbreviate(g.Detail)}
		})
	})
}

func (r *remote) deadQueue(ctx context.Context) (string, error) {
	gateway, err := r.client()
	if err != nil {
		return "", err
	}
	return gateway.DeadQueue(ctx)
}

type deadListCmd struct{ pageFlags }

func (c *deadListCmd) Run(ctx context.Context, out io.Writer) error {
	queue, err := c.deadQueue(ctx)
	if err != nil {
		return err
	}
	return c.browse(ctx, out, queue, "id,queue,reason,correlation id,detail", func(m rest.Message) []string {
		property := func(name string) string { return abbreviate(message.Fields(m.Properties).Get(name).String()) }
		return []string{m.ID, property(message.PropOriginalQueue), property(message.PropDeadReason), abbreviate(m.CorrelationID), property(message.PropDeadDetail)}
	})
}

type deadShowCmd struct {
	ID string `arg:"" help:"The message id."`
	remote
}

func (c *deadShowCmd) Run(ctx context.Context, out io.Writer) error {
	queue, err := c.deadQueue(ctx)
	if err != nil {
		return err
	}
	return showMessage(ctx, &c.remote, out, queue, c.ID)
}

type deadRedriveCmd struct{ choiceFlags }

func (c *deadRedriveCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, "/dead/redrive", "Put back")
}

type deadDeleteCmd struct{ choiceFlags }

func (c *deadDeleteCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, "/dead/delete", "Deleted")
}
