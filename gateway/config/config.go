// Package config reads and checks the gateway's YAML file.
//
// A Config that is returned is valid, has its defaults filled in, and has read the secrets and certificates that it
// names. Otherwise there is no Config, and the error gives the line of each mistake. No error quotes a secret.
package config

import (
	"time"

	"wsrgate/gateway/internal/certs"
	"wsrgate/soap"
	"wsrgate/store/selector"
	"wsrgate/wsr"
)

// A Config is the whole file.
type Config struct {
	Name      string     `yaml:"name"`
	Listen    string     `yaml:"listen"`
	Data      string     `yaml:"data"`
	PublicURL string     `yaml:"public_url"`
	DeadQueue string     `yaml:"dead_queue"`
	TLS       *ServerTLS `yaml:"tls"`
	Callbacks struct {
		Allow []string  `yaml:"allow"`
		TLS   ClientTLS `yaml:"tls"`
	} `yaml:"callbacks"`
	History struct {
		// Retention is how long a message's history is kept. Zero turns history off.
		Retention *Duration `yaml:"retention"`
	} `yaml:"history"`
	// Queues holds every queue, including those that the file does not list under queues: the dead queue, the standard
	// reception queue, each subscription, and the transfer queue of each queue service that has a URL.
	Queues   map[string]*Queue   `yaml:"queues"`
	Topics   map[string]*Topic   `yaml:"topics"`
	Services map[string]*Service `yaml:"services"`
	Users    map[string]*User    `yaml:"users"`

	certificates []*certs.Source
}

// Reception returns the name of the standard reception queue.
func (c *Config) Reception() string { return "CSC" + c.Name + "ACPT_RCVQ" }

// A Queue is a local queue, a transfer queue or a subscription.
type Queue struct {
	Capacity      uint64    `yaml:"capacity"`
	Lifetime      Duration  `yaml:"lifetime"`
	Take          string    `yaml:"take"` // parallel or serial
	MaxDeliveries *int      `yaml:"max_deliveries"`
	Retry         Retry     `yaml:"retry"`
	Dispatch      *Dispatch `yaml:"dispatch"`
	Transfer      *Transfer `yaml:"transfer"`
	// Selector is for a subscription only.
	Selector Selector `yaml:"selector"`
}

// Retry is a wait that doubles from First up to Max.
type Retry struct {
	First Duration `yaml:"first"`
	Max   Duration `yaml:"max"`
}

// Dispatch has a queue's messages sent to services. Service and ReplyTo are for messages that name none.
type Dispatch struct {
	Service  string   `yaml:"service"`
	ReplyTo  string   `yaml:"reply_to"`
	Selector Selector `yaml:"selector"`
}

// A Remote is an HTTP address that we call.
type Remote struct {
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// Token is sent as a bearer token, in place of a user name and password.
	Token Secret    `yaml:"token"`
	TLS   ClientTLS `yaml:"tls"`
}

// Transfer makes a queue a transfer queue.
type Transfer struct {
	Remote        `yaml:",inline"`
	Protocol      Protocol `yaml:"protocol"`
	QoS           string   `yaml:"qos"`
	ReplyPattern  Pattern  `yaml:"reply_pattern"`
	SOAP          Version  `yaml:"soap"`
	Form          string   `yaml:"form"`
	Window        int      `yaml:"window"`
	Timeout       Duration `yaml:"timeout"`
	Expiry        Duration `yaml:"expiry"`
	GroupLifetime Duration `yaml:"group_lifetime"`
	// Peer is the user name under which the peer sends messages to us. Acknowledgements that are piggybacked on
	// incoming messages are believed only if this user sent them.
	Peer string `yaml:"peer"`
	// Action is the wsa:Action of a WS-RM message that has none of its own.
	Action string `yaml:"action"`
}

// The values of Queue.Take, Transfer.QoS and Transfer.Form. The first of each pair is the default.
const (
	Parallel = "parallel"
	Serial   = "serial"

	ExactlyOnce = "exactly_once"
	InOrder     = "in_order"

	FormBody       = "body"
	FormAttachment = "attachment"
)

// A Topic copies each message to the subscriptions that match it. Each is a queue under its own name.
type Topic struct {
	Subscriptions map[string]*Queue `yaml:"subscriptions"`
}

// Defaults.
const (
	defaultMaxDeliveries = 10
	defaultRetention     = 7 * 24 * time.Hour
	defaultTimeout       = 60 * time.Second
	defaultWindow        = 128
	// Two weeks let a transfer survive an outage that lasts through a holiday.
	defaultExpiry = 14 * 24 * time.Hour
)

var (
	// Ten deliveries take about an hour.
	defaultRetry         = Retry{First: Duration(10 * time.Second), Max: Duration(20 * time.Minute)}
	defaultTransferRetry = Retry{First: Duration(500 * time.Millisecond), Max: Duration(30 * time.Second)}
)

// A Selector is a compiled JMS selector. With none, it matches all.
type Selector struct{ Compiled *selector.Selector }

// A Version is a SOAP version, and whether the file gave one.
type Version struct {
	Value soap.Version
	IsSet bool
}

// A Pattern is a reply pattern, and whether the file gave one.
type Pattern struct {
	Value wsr.Pattern
	IsSet bool
}

// A Protocol is the one that a transfer speaks.
type Protocol struct{ Value wsr.Protocol }
