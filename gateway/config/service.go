package config

import (
	"cmp"
	"slices"
	"strings"
)

// A Service is something that a queue's messages are dispatched to. It has exactly one adapter.
type Service struct {
	SOAP  *SOAPService  `yaml:"soap"`
	Queue *QueueService `yaml:"queue"`

	Timeout     Duration `yaml:"timeout"`
	Concurrency int      `yaml:"concurrency"`
}

// A SOAPService is a synchronous web service. What is set here wins over its WSDL.
type SOAPService struct {
	Remote  `yaml:",inline"`
	WSDL    string  `yaml:"wsdl"` // a file or a URL
	Port    string  `yaml:"port"` // in the WSDL; the first by default
	Version Version `yaml:"version"`
	Action  string  `yaml:"action"`
}

// A QueueService is asynchronous: it puts each request in a queue. With a URL
// and no name, that is a transfer queue of its own.
type QueueService struct {
	Name     string `yaml:"name"`
	Transfer `yaml:",inline"`
	implied  bool
}

const defaultConcurrency = 16

// reservedServiceNames are taken by the gateway's own endpoints under /services/.
var reservedServiceNames = []string{"HRMReceiver", "Acks", "Queues"}

func (c *checker) checkService(p place, name string, s *Service) {
	if c.checkName(p, name); slices.Contains(reservedServiceNames, name) {
		c.failf(p, "the gateway has an endpoint of its own with this name")
	}
	s.Timeout = cmp.Or(s.Timeout, Duration(defaultTimeout))
	c.positive(p.at("concurrency"), &s.Concurrency, defaultConcurrency, 1024)

	var kinds []string
	given := 0
	adapter := func(kind string, isSet bool, check func(place)) {
		if kinds = append(kinds, kind); isSet {
			given++
			check(p.at(kind))
		}
	}
	adapter("soap", s.SOAP != nil, func(p place) { c.checkSOAP(p, s.SOAP) })
	adapter("queue", s.Queue != nil, func(p place) { c.checkQueueService(p, s.Queue) })
	if given != 1 {
		c.failf(p, "a service needs exactly one of %s", strings.Join(kinds, ", "))
	}
}

func (c *checker) checkSOAP(p place, s *SOAPService) {
	if s.URL != "" || s.WSDL == "" {
		c.checkURL(p.at("url"), s.URL)
	}
	c.checkCredentials(p, &s.Remote)
	switch {
	case strings.Contains(s.WSDL, "://"):
		c.checkURL(p.at("wsdl"), s.WSDL)
	case s.WSDL != "":
		s.WSDL = c.path(s.WSDL)
	case s.Port != "":
		c.failf(p.at("port"), "it names a port of the WSDL, and there is no wsdl")
	}
}

func (c *checker) checkQueueService(p place, s *QueueService) {
	switch {
	case s.implied:
	case s.Name == "" || s.Transfer != Transfer{}:
		c.failf(p, "give either the name of a queue, or the url of a peer with its transfer settings")
	default:
		c.checkDestination(p.at("name"), s.Name)
	}
}
