package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"wsrgate/gateway/client"
	"wsrgate/gateway/internal/rest"
	"wsrgate/gateway/internal/rest/admin"
)

type queuesCmd struct{ remote }

func (c *queuesCmd) Run(ctx context.Context, out io.Writer) error {
	return getAndPrint(ctx, &c.remote, out, "/queues", nil, func(list rest.Queues) string {
		return tabulate(list.Queues, "This user has a right on no queue.", "queue,kind,depth#,in#,out#,oldest#,paused", func(q rest.Queue) []string {
			var paused []string
			if q.IntakePaused {
				paused = append(paused, "intake")
			}
			if q.DeliveryPaused {
				paused = append(paused, "delivery")
			}
			return []string{q.Name, q.Kind, number(q.Depth), number(q.In), number(q.Out), age(q.Oldest), strings.Join(paused, ", ")}
		})
	})
}

type pauseFlags struct {
	Queue string `arg:"" predictor:"queue" help:"The queue."`
	Only  string `enum:"both,intake,delivery" default:"both" placeholder:"intake|delivery" help:"One direction; both by default."`
	remote
}

func (c *pauseFlags) run(ctx context.Context, out io.Writer, verb, done string) error {
	return postAndPrint(ctx, &c.remote, out, client.QueuePath(c.Queue)+"/"+verb, admin.Pause{Direction: c.Only}, func(struct{}) string {
		return fmt.Sprintf("%s the %s of %s.", done, strings.Replace(c.Only, "both", "intake and delivery", 1), c.Queue)
	})
}

type pauseCmd struct{ pauseFlags }

func (c *pauseCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, "pause", "Paused")
}

type resumeCmd struct{ pauseFlags }

func (c *resumeCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, "resume", "Resumed")
}

// choiceFlags pick the messages that an action is for.
type choiceFlags struct {
	Selector string `short:"s" xor:"choice" placeholder:"SELECTOR" help:"The messages that match a JMS selector."`
	ID       string `name:"id" xor:"choice" help:"The message that has this id."`
	All      bool   `xor:"choice" help:"Every message."`
	remote
}

func (c *choiceFlags) run(ctx context.Context, out io.Writer, path, done string) error {
	choice := admin.Choice{Selector: strings.TrimSpace(c.Selector), All: c.All}
	if c.ID != "" {
		choice.Selector = "JMSMessageID = " + admin.Quote(c.ID)
	}
	if choice == (admin.Choice{}) {
		return errors.New("say which messages: --selector, --id or --all")
	}
	return postAndPrint(ctx, &c.remote, out, path, choice, func(n admin.Count) string { return done + " " + plural(n.Count, "message") + "." })
}

type purgeCmd struct {
	Queue string `arg:"" predictor:"queue" help:"The queue."`
	choiceFlags
}

func (c *purgeCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, client.QueuePath(c.Queue)+"/purge", "Deleted")
}

type servicesCmd struct {
	List  servicesListCmd `cmd:"" default:"withargs" help:"List the services and their state."`
	Stop  serviceStopCmd  `cmd:"" help:"Stop calling a service. Its messages wait."`
	Start serviceStartCmd `cmd:"" help:"Call a stopped service again."`
}

type servicesListCmd struct{ remote }

func (c *servicesListCmd) Run(ctx context.Context, out io.Writer) error {
	return getAndPrint(ctx, &c.remote, out, "/services", nil, func(list rest.Services) string {
		return tabulate(list.Services, "No services.", "service,state,calls#,answers#,failures#,last answer#,last error", func(s rest.Service) []string {
			return []string{s.Name, string(s.State), number(s.Active) + "/" + number(s.Concurrency), number(s.Answers), number(s.Failures), age(s.LastAnswer), abbreviate(s.LastError)}
		})
	})
}

type serviceFlags struct {
	Service string `arg:"" help:"The service."`
	remote
}

func (c *serviceFlags) run(ctx context.Context, out io.Writer, verb, done string) error {
	return postAndPrint(ctx, &c.remote, out, "/services/"+url.PathEscape(c.Service)+"/"+verb, struct{}{}, func(struct{}) string { return done + " " + c.Service + "." })
}

type serviceStopCmd struct{ serviceFlags }

func (c *serviceStopCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, "stop", "Stopped")
}

type serviceStartCmd struct{ serviceFlags }

func (c *serviceStartCmd) Run(ctx context.Context, out io.Writer) error {
	return c.run(ctx, out, "start", "Started")
}
