package service

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"wsrgate/gateway/config"
	"wsrgate/wsdl"
)

func isRemote(location string) bool { return strings.Contains(location, "://") }

// addressOf returns a port's address, which is empty if it is not a URL.
func addressOf(p wsdl.Port) url.URL {
	u, err := url.Parse(p.Address)
	if err != nil {
		return url.URL{}
	}
	return *u
}

func isHTTP(p wsdl.Port) bool {
	scheme := addressOf(p).Scheme
	return scheme == "http" || scheme == "https"
}

// hasOtherTransport reports a port with an address such as net.tcp://…, and not one with a placeholder.
func hasOtherTransport(p wsdl.Port) bool { return addressOf(p).Scheme != "" && !isHTTP(p) }

// isTwin reports whether two ports are the same interface of the same server, as a SOAP 1.1 and a SOAP 1.2 port often are.
func isTwin(p, q wsdl.Port) bool {
	a, b := addressOf(p), addressOf(q)
	return p.PortType == q.PortType && a.Hostname() == b.Hostname()
}

// portsToCall returns the ports of a WSDL that a service's settings let us call.
func portsToCall(d *wsdl.Description, c *config.SOAPService) ([]wsdl.Port, error) {
	ports := d.Ports
	if c.Port != "" {
		port, err := d.Port(c.Port)
		if err != nil {
			return nil, cmp.Or(d.Incomplete, err)
		}
		ports = []wsdl.Port{*port}
	}
	if c.URL != "" {
		// The url stands for one address. Where the ports at any other have moved to is unknown.
		ports = narrow(ports, func(p wsdl.Port) bool { return !hasOtherTransport(p) })
		return filter(ports, func(p wsdl.Port) bool { return p.Address == ports[0].Address }), nil
	}
	var chosen []wsdl.Port
	for _, p := range filter(ports, isHTTP) {
		// An interface may be offered twice, such as for tests and for production. Only the first is called.
		isRepeat := slices.ContainsFunc(chosen, func(q wsdl.Port) bool { return q.PortType == p.PortType })
		// Credentials that were meant for https must not go out in the clear.
		isDowngrade := len(chosen) > 0 && addressOf(chosen[0]).Scheme == "https" && addressOf(p).Scheme == "http"
		if !isRepeat && !isDowngrade {
			chosen = append(chosen, p)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("the WSDL gives the address %.200q: set the service's url", ports[0].Address)
	}
	return chosen, nil
}

// withTwins returns the ports to advertise. A client of a port's twin is served too, since the gateway translates
// between SOAP versions.
func withTwins(called, all []wsdl.Port) []wsdl.Port {
	return filter(all, func(p wsdl.Port) bool {
		return slices.ContainsFunc(called, func(q wsdl.Port) bool {
			return isTwin(p, q) && hasOtherTransport(p) == hasOtherTransport(q)
		})
	})
}
