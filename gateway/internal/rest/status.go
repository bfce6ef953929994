package rest

import (
	"net/http"

	"go.uber.org/zap"

	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/dispatch"
	"wsrgate/gateway/internal/httpserver"
	"wsrgate/store"
)

// A Queue describes a queue.
type Queue struct {
	Name string `json:"name"`
	// Kind is local, transfer, dead, or retired for one that is no longer configured.
	Kind           string `json:"kind"`
	Depth          uint64 `json:"depth"`
	Capacity       uint64 `json:"capacity,omitzero"`
	In             uint64 `json:"in"`
	Out            uint64 `json:"out"`
	Oldest         Millis `json:"oldest,omitzero"`
	IntakePaused   bool   `json:"intake_paused,omitzero"`
	DeliveryPaused bool   `json:"delivery_paused,omitzero"`
}

// Queues lists queues.
type Queues struct {
	Queues []Queue `json:"queues"`
}

func (a *API) describe(c *httpserver.Call, name string) (Queue, error) {
	s, err := a.broker.Stats(c.R.Context(), c.Client(), name)
	return Queue{
		Name: name, Kind: s.Kind(), Depth: s.Depth, Capacity: s.Capacity, In: s.In, Out: s.Out, Oldest: Millis{s.Oldest},
		IntakePaused: s.Paused&store.PauseIntake != 0, DeliveryPaused: s.Paused&store.PauseDelivery != 0,
	}, err
}

func (a *API) getQueue(c *httpserver.Call) error {
	q, err := a.describe(c, c.Name)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, q)
}

func (a *API) getQueues(c *httpserver.Call) error {
	var list Queues
	for _, name := range a.store.Queues() {
		if q, err := a.describe(c, name); err == nil {
			list.Queues = append(list.Queues, q)
		} else if httpserver.Status(err) >= http.StatusInternalServerError {
			return err
		}
	}
	return c.JSON(http.StatusOK, list)
}

// A Service describes a service, as the node that answers sees it.
type Service struct {
	Name        string         `json:"name"`
	State       dispatch.State `json:"state"`
	Active      int            `json:"active"`
	Concurrency int            `json:"concurrency"`
	Answers     uint64         `json:"answers"`
	Failures    uint64         `json:"failures"`
	LastAnswer  Millis         `json:"last_answer,omitzero"`
	LastError   string         `json:"last_error,omitempty"`
}

// Services lists services.
type Services struct {
	Services []Service `json:"services"`
}

// getServices lists those that the caller administers: a last error may quote another sender's message.
func (a *API) getServices(c *httpserver.Call) error {
	var list Services
	for _, s := range a.dispatcher.Services() {
		if c.User.OnService(config.Admin, s.Name) == nil {
			list.Services = append(list.Services, Service{
				s.Name, s.State, s.Active, s.Concurrency, s.Answers, s.Failures, Millis{s.LastAnswer}, s.LastError,
			})
		}
	}
	return c.JSON(http.StatusOK, list)
}

func (a *API) setStopped(stopped bool) func(*httpserver.Call) error {
	return func(c *httpserver.Call) error {
		err := a.dispatcher.SetStopped(c.Name, stopped)
		if err == nil {
			a.log.Info("an operator stopped or started a service", zap.String("user", c.User.Name), zap.String("from", c.R.RemoteAddr),
				zap.String("service", c.Name), zap.Bool("stopped", stopped))
		}
		return done(c, err)
	}
}
