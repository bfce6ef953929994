package config

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A Service is something that a queue's messages are dispatched to. It has exactly one adapter.
type Service struct {
	SOAP    *SOAPService   `yaml:"soap"`
	Bean    *BeanService   `yaml:"bean"`
	HTTP    *HTTPService   `yaml:"http"`
	Queue   *QueueService  `yaml:"queue"`
	SQL     *SQLService    `yaml:"sql"`
	Process *Process       `yaml:"process"`
	Custom  *CustomService `yaml:"custom"`

	Timeout     Duration `yaml:"timeout"`
	Concurrency int      `yaml:"concurrency"`
	Rate        Rate     `yaml:"rate"`
	// Repeatable is false for a service that must not be called again when the outcome of a call is unknown.
	Repeatable *bool `yaml:"repeatable"`
}

// HasWSDL reports whether the configuration names one.
func (s *Service) HasWSDL() bool {
	return s.SOAP != nil && s.SOAP.WSDL != "" || s.Bean != nil && s.Bean.WSDL != "" || s.Process != nil && s.Process.WSDL != ""
}

// A SOAPService is a synchronous web service. What is set here wins over its WSDL.
type SOAPService struct {
	Remote  `yaml:",inline"`
	WSDL    string  `yaml:"wsdl"` // a file or a URL
	Port    string  `yaml:"port"` // the only one of the WSDL's ports to call
	Version Version `yaml:"version"`
	Action  string  `yaml:"action"`
	// Addressing says whether requests have WS-Addressing headers. If it is nil, the WSDL decides.
	Addressing *bool `yaml:"addressing"`
	// MTOM says whether a request that refers to no attachment goes as MTOM. If it is nil, it goes as it came.
	MTOM *bool `yaml:"mtom"`

	RequestHeaders `yaml:",inline"`
}

// A BeanService is a session bean, reached at its RPC-style SOAP endpoint.
type BeanService struct {
	SOAPService `yaml:",inline"`
	// Namespace is that of the methods' elements, where no WSDL gives it.
	Namespace string `yaml:"namespace"`
}

// An HTTPService takes any payload as the body of a request.
type HTTPService struct {
	Remote         `yaml:",inline"`
	Method         string `yaml:"method"`
	ContentType    string `yaml:"content_type"` // in place of the message's own
	RequestHeaders `yaml:",inline"`
	// Faults are the statuses that count as user-defined exceptions.
	Faults []int `yaml:"faults"`
	// Errors are the statuses that mean that the service has failed at this message.
	Errors []int `yaml:"errors"`
}

// An SQLService is asynchronous: it puts each request in a PostgreSQL table.
type SQLService struct {
	URL      string `yaml:"url"`
	Password Secret `yaml:"password"`
	Table    string `yaml:"table"`
}

// A CustomService has its adapter in the Go program that embeds the gateway.
type CustomService struct {
	Adapter  string            `yaml:"adapter"`
	Settings map[string]string `yaml:"settings"`
	// Opener is a service.Opener, which service.Plug sets. It cannot have that type here, because package service
	// imports this one.
	Opener any `yaml:"-"`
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

func (c *checker) checkService(p keyPath, name string, s *Service) {
	c.checkName(p, name)
	if slices.Contains(reservedServiceNames, name) {
		c.failf(p, "the gateway has an endpoint of its own with this name")
	}
	s.Timeout = cmp.Or(s.Timeout, Duration(defaultTimeout))
	c.positive(p.at("concurrency"), &s.Concurrency, defaultConcurrency, 1024)
	s.Repeatable = cmp.Or(s.Repeatable, new(true))

	c.exactlyOne(p, "a service",
		choice{"soap", s.SOAP != nil, func(p keyPath) { c.checkSOAP(p, s.SOAP) }},
		choice{"bean", s.Bean != nil, func(p keyPath) {
			c.checkSOAP(p, &s.Bean.SOAPService)
			if (s.Bean.WSDL == "") == (s.Bean.Namespace == "") {
				c.failf(p, "a bean needs either its wsdl, or the namespace of its methods")
			}
		}},
		choice{"http", s.HTTP != nil, func(p keyPath) { c.checkHTTP(p, s.HTTP) }},
		choice{"queue", s.Queue != nil, func(p keyPath) { c.checkQueueService(p, s.Queue) }},
		choice{"sql", s.SQL != nil, func(p keyPath) { c.checkSQL(p, s.SQL) }},
		choice{"process", s.Process != nil, func(p keyPath) {
			c.checkProcess(p, s.Process)
			c.checkCycles(p, name) // a cycle is reported at whichever of its processes is checked last
		}},
		choice{"custom", s.Custom != nil, func(p keyPath) { c.checkName(p.at("adapter"), s.Custom.Adapter) }})
}

// A choice is one of several keys that exclude each other.
type choice struct {
	key   string
	isSet bool
	check func(keyPath)
}

func (c *checker) exactlyOne(p keyPath, what string, choices ...choice) {
	var keys []string
	given := 0
	for _, choice := range choices {
		keys = append(keys, choice.key)
		if choice.isSet {
			given++
			choice.check(p.at(choice.key))
		}
	}
	if given != 1 {
		c.failf(p, "%s needs exactly one of %s", what, strings.Join(keys, ", "))
	}
}

func (c *checker) checkSOAP(p keyPath, s *SOAPService) {
	if s.URL != "" || s.WSDL == "" {
		c.checkURL(p.at("url"), s.URL)
	}
	c.checkCredentials(p, &s.Remote)
	c.checkRequestHeaders(p, &s.RequestHeaders)
	for name := range s.Header() {
		if slices.Contains(bodyHeaders, name) {
			c.failf(p.at("headers"), "the gateway writes %s itself: the settings version, action and mtom decide it", name)
		}
	}
	switch {
	case strings.Contains(s.WSDL, "://"):
		c.checkURL(p.at("wsdl"), s.WSDL)
	case s.WSDL != "":
		s.WSDL = c.path(s.WSDL)
	case s.Port != "":
		c.failf(p.at("port"), "it names a port of the WSDL, and there is no wsdl")
	}
}

func (c *checker) checkQueueService(p keyPath, s *QueueService) {
	switch {
	case s.implied:
	case s.Name == "" || s.Transfer != Transfer{}:
		c.failf(p, "give either the name of a queue, or the url of a peer with its transfer settings")
	default:
		c.checkDestination(p.at("name"), s.Name)
	}
}

func (c *checker) checkHTTP(p keyPath, s *HTTPService) {
	c.checkRemote(p, &s.Remote)
	s.Method = strings.ToUpper(s.Method)
	c.oneOf(p.at("method"), &s.Method, http.MethodPost, http.MethodPut, http.MethodPatch)
	c.checkHeader(p.at("content_type"), "Content-Type", s.ContentType)
	c.checkRequestHeaders(p, &s.RequestHeaders)
	c.checkStatuses(p.at("faults"), s.Faults)
	c.checkStatuses(p.at("errors"), s.Errors)
	for _, status := range s.Errors {
		if slices.Contains(s.Faults, status) {
			c.failf(p.at("errors"), "%d is also among the faults: a status is either a user-defined exception or an error", status)
		}
	}
}

func (c *checker) checkStatuses(p keyPath, statuses []int) {
	for _, status := range statuses {
		if status < 400 || status > 599 {
			c.failf(p, "%d is not a status from 400 to 599", status)
		}
	}
}

// validTable leaves room, in PostgreSQL's 63 bytes, for the suffix of the table of keys.
var validTable = regexp.MustCompile(`^(\w{1,63}\.)?\w{1,58}$`)

func (c *checker) checkSQL(p keyPath, s *SQLService) {
	if u, err := url.Parse(s.URL); err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		c.failf(p.at("url"), "a URL such as postgres://user@host/database is needed")
	} else if _, has := u.User.Password(); has || u.Query().Has("password") {
		c.failf(p.at("url"), "a password does not belong in a URL: use password")
	}
	c.readSecret(p.at("password"), &s.Password)
	if !validTable.MatchString(s.Table) {
		c.failf(p.at("table"), "%q is not a table or schema.table, of up to 58 ASCII letters, digits and _", s.Table)
	}
}
