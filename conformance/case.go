// Package conformance tests WS-Reliability 1.1 peers and WS-ReliableMessaging destinations as black boxes, over HTTP alone.
//
// A case fails only on what it observed. One that cannot be judged (no API to see deliveries, no route for
// callbacks) is skipped, and one whose feature or whole protocol the peer does not offer is declined.
package conformance

import (
	"slices"

	"wsrgate/conformance/wire"
)

// Basis is what a case's requirement rests on.
type Basis string

// The bases, from the firmest ground to the one that binds wsrgate alone.
const (
	Schema   Basis = "schema"   // the OASIS XML schema
	OASIS    Basis = "OASIS"    // what the WS-ReliableMessaging standard says of each element and fault
	WCF      Basis = "WCF"      // Microsoft's notes on its use of WS-ReliableMessaging
	EbMS     Basis = "ebMS"     // ebMS 3.0 Core, which profiles the standard
	Recalled Basis = "recalled" // the standard's prose as remembered, not checked against its text
	Contract Basis = "contract" // wsrgate's own promise; not asked of other products
)

// A role says what a case needs in order to run.
type role int

const (
	anyReceiver role = iota // a receiving endpoint
	anySender               // a recording of what a sender sent
	ownGateway              // gateways configured by the case itself
)

// Case is one requirement and the way to test it.
type Case struct {
	ID          string // topic/name
	Basis       Basis
	Rules       []int // the numbers of the rules that it covers
	Requirement string

	role role
	rm   wire.RM // empty for WS-Reliability
	run  func(*probe)
}

// A check is a case as written in a topic's table.
type check struct {
	name        string
	basis       Basis
	rules       []int
	requirement string
	run         func(*probe)
}

func topic(name string, r role, checks ...check) []Case {
	cases := make([]Case, len(checks))
	for i, c := range checks {
		cases[i] = Case{name + "/" + c.name, c.basis, c.rules, c.requirement, r, "", c.run}
	}
	return cases
}

func allCases() []Case {
	return slices.Concat(syntaxCases(), ackCases(), callbackCases(), pollCases(), duplicateCases(), orderCases(),
		expiryCases(), faultCases(), groupCases(), refusalCases(), senderCases(), transferCases(), bridgeCases(),
		sequenceCases("wsrm", wire.RM2007), sequenceCases("wsrm2005", wire.RM2005), sequenceGatewayCases())
}
