package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"wsrgate/gateway/internal/rest/admin"
)

type groupsCmd struct {
	List     groupsListCmd     `cmd:"" default:"withargs" help:"List the groups and WS-RM sequences that peers send to us, with their gaps."`
	Skip     groupsSkipCmd     `cmd:"" help:"Give up on a group's first gap, and deliver what waits behind it."`
	Outgoing groupsOutgoingCmd `cmd:"" help:"List the groups that we send to peers."`
}

type groupsListCmd struct {
	Gaps  bool `help:"Only those that hold messages behind a gap."`
	Limit int  `default:"100" help:"How many, up to 1000."`
	remote
}

func ranges(list []string) string { return abbreviate(strings.Join(list, ", ")) }

func (c *groupsListCmd) Run(ctx context.Context, out io.Writer) error {
	return getAndPrint(ctx, &c.remote, out, "/groups", map[string]string{"gaps": fmt.Sprint(c.Gaps), "limit": fmt.Sprint(c.Limit)}, func(list admin.Groups) string {
		return tabulate(list.Groups, "No groups.", "group,protocol,owner,destination,delivered,missing,held,skipped,idle#,state", func(g admin.Group) []string {
			state := "open"
			if g.Closed != "" {
				state = "closed: " + g.Closed
			} else if g.Waiting > 0 {
				state = "waiting"
			}
			return []string{g.ID, g.Protocol, g.User, g.Destination, ranges(g.Delivered), ranges(g.Missing), ranges(g.Held), ranges(g.Skipped), age(g.Active), state}
		})
	})
}

type groupsSkipCmd struct {
	Group   string `arg:"" help:"The groupId, or a sequence's identifier."`
	Missing string `arg:"" help:"The whole of the first gap, as it is listed: 7 or 7-9."`
	Owner   string `placeholder:"NAME" help:"The user who sends the group, on a gateway that has users."`
	remote
}

func (c *groupsSkipCmd) Run(ctx context.Context, out io.Writer) error {
	return postAndPrint(ctx, &c.remote, out, "/groups/skip", admin.Skip{Group: c.Group, User: c.Owner, Missing: c.Missing}, func(n admin.Count) string {
		return fmt.Sprintf("Skipped %s, and delivered %s.", c.Missing, plural(n.Count, "held message"))
	})
}

type groupsOutgoingCmd struct{ remote }

func (c *groupsOutgoingCmd) Run(ctx context.Context, out io.Writer) error {
	return getAndPrint(ctx, &c.remote, out, "/transfers", nil, func(list admin.Transfers) string {
		var rows [][]string
		for _, t := range list.Transfers {
			if len(t.Groups) == 0 {
				t.Groups = []admin.OutGroup{{}}
			}
			for _, g := range t.Groups {
				rows = append(rows, []string{t.Queue, t.Peer, cmp.Or(g.ID, "none yet"), number(g.Numbered), ranges(g.Unacknowledged), number(g.Attempts), abbreviate(g.Error)})
			}
		}
		return tabulate(rows, "No transfer queues.", "queue,peer,group,numbered#,unacknowledged,attempts#,error", func(row []string) []string { return row })
	})
}
