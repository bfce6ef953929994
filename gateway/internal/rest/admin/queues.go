package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"wsrgate/gateway/internal/httpserver"
	"wsrgate/gateway/internal/rest"
	"wsrgate/store"
	"wsrgate/store/selector"
)

// The bodies of requests and responses.
type (
	// A Pause says what to stop or resume: intake, delivery or, by default, both.
	Pause struct {
		Direction string `json:"direction,omitempty"`
	}
	// A Choice picks messages by a selector, or says outright that it means them all.
	Choice struct {
		Selector string `json:"selector,omitempty"`
		All      bool   `json:"all,omitzero"`
	}
	// A Count says how many messages an action reached.
	Count struct {
		Count int `json:"count"`
	}
	// Dead describes the dead queue.
	Dead struct {
		Queue  string      `json:"queue"`
		Total  int         `json:"total"`
		Groups []DeadGroup `json:"groups"`
	}
	// A DeadGroup is the messages that left one queue for one reason.
	DeadGroup struct {
		Reason store.DeadReason `json:"reason"`
		Queue  string           `json:"queue"`
		Count  int              `json:"count"`
		First  rest.Millis      `json:"first"`
		Last   rest.Millis      `json:"last"`
		// Detail is that of the last to die.
		Detail string `json:"detail"`
		// PeerMayHave counts the failed transfers that a redrive could duplicate.
		PeerMayHave int `json:"peer_may_have,omitzero"`
	}
)

func (a *API) queueRoutes() []httpserver.Route {
	const queue = "/queues/:name"
	return []httpserver.Route{
		post(a, queue+"/pause", httpserver.QueueAdmin, "Stop a queue's intake, its delivery or both", a.setPaused(true)),
		post(a, queue+"/resume", httpserver.QueueAdmin, "Undo a pause", a.setPaused(false)),
		post(a, queue+"/purge", httpserver.QueueAdmin, "Delete a queue's messages, except those that are leased or being sent", a.purge),
		get("/dead", "Count the dead letters by reason and original queue", map[string]string{"selector": "Count only those that match"}, a.dead),
		post(a, "/dead/redrive", httpserver.GatewayAdmin, "Put dead letters back in the queues that they came from", a.redrive),
		post(a, "/dead/delete", httpserver.GatewayAdmin, "Delete dead letters", a.deleteDead),
	}
}

func (a *API) setPaused(paused bool) func(context.Context, *httpserver.Call, Pause) (struct{}, error) {
	const both = store.PauseIntake | store.PauseDelivery
	directions := map[string]store.Pause{"": both, "both": both, "intake": store.PauseIntake, "delivery": store.PauseDelivery}
	return func(_ context.Context, c *httpserver.Call, p Pause) (struct{}, error) {
		if directions[p.Direction] == 0 {
			return struct{}{}, httpserver.Errorf(http.StatusBadRequest, "the direction %.40q is not one of intake, delivery, both", p.Direction)
		}
		return struct{}{}, a.store.SetPaused(c.Name, directions[p.Direction], paused)
	}
}

func (a *API) purge(ctx context.Context, c *httpserver.Call, choice Choice) (Count, error) {
	return choice.apply(c, func(sel *selector.Selector, by string) (int, error) { return a.store.Purge(ctx, c.Name, sel, by) })
}

func (a *API) deleteDead(ctx context.Context, c *httpserver.Call, choice Choice) (Count, error) {
	c.Name = a.store.DeadQueue()
	return a.purge(ctx, c, choice)
}

func (a *API) redrive(ctx context.Context, c *httpserver.Call, choice Choice) (Count, error) {
	return choice.apply(c, func(sel *selector.Selector, by string) (int, error) { return a.store.Redrive(ctx, sel, by) })
}

// apply acts on the chosen messages. A blank selector matches everything, and is more often an unset variable than a wish.
func (choice Choice) apply(c *httpserver.Call, act func(sel *selector.Selector, by string) (int, error)) (Count, error) {
	sel, err := selector.Parse(choice.Selector)
	if err == nil && (sel == nil) != choice.All {
		err = errors.New(`give either a selector or, to mean every message, "all": true`)
	}
	if err != nil {
		return Count{}, httpserver.BadRequest(err)
	}
	by := "by an operator"
	if c.User.Name != "" {
		by = "by " + c.User.Name
	}
	n, err := act(sel, by)
	switch {
	case errors.Is(err, context.Canceled):
		err = httpserver.Errorf(http.StatusServiceUnavailable, "interrupted after %d messages: ask again for the rest", n)
	case err != nil && n > 0:
		err = fmt.Errorf("only %d messages were done: %w", n, err)
	}
	return Count{n}, err
}

func (a *API) dead(c *httpserver.Call, query url.Values) (Dead, error) {
	sel, err := selector.Parse(query.Get("selector"))
	if err != nil {
		return Dead{}, httpserver.BadRequest(err)
	}
	groups, err := a.store.DeadByReason(c.R.Context(), sel)
	dead := Dead{Queue: a.store.DeadQueue()}
	for _, g := range groups {
		dead.Total += g.Count
		dead.Groups = append(dead.Groups, DeadGroup{g.Reason, g.Queue, g.Count, rest.Millis{Time: g.First}, rest.Millis{Time: g.Last}, g.Detail, g.PeerMayHave})
	}
	return dead, err
}
