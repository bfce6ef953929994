package conformance

import (
	"net/http"
	"slices"
	"time"

	"wsrgate/conformance/wire"
)

func faultCases() []Case {
	return topic("fault", anyReceiver,
		check{"no-expiry", Recalled, []int{65, 74, 75}, "A Request without ExpiryTime gets InvalidRequest.",
			malformed(wire.InvalidRequest, "<rm:ExpiryTime>", "<!--", "</rm:ExpiryTime>", "-->")},
		check{"repeated-flag", Recalled, []int{65}, "A repeated flag gets InvalidRequest.",
			malformed(wire.InvalidRequest, wire.AtLeastOnce, wire.AtLeastOnce+wire.AtLeastOnce)},
		check{"no-pattern", Recalled, []int{65}, "A Request without ReplyPattern is refused with InvalidRequest.",
			unroutable(wire.InvalidRequest, "<rm:ReplyPattern><rm:Value>Response</rm:Value></rm:ReplyPattern>", "")},
		check{"no-must-understand", Recalled, []int{65}, "A Request without mustUnderstand gets InvalidRequest, or else is processed in full.", func(t *probe) {
			m := t.singleton()
			if a := t.send(m, ` s:mustUnderstand="1"`, ""); a.acks(m.ID) {
				t.delivered(m)
			} else {
				t.faulted(a, m, wire.InvalidRequest)
				t.delivered()
			}
		}},
		check{"bad-number", Recalled, []int{7, 67}, "A number that is too large, negative or no number is refused with InvalidMessageId.", func(t *probe) {
			for _, number := range []string{`number="18446744073709551616"`, `number="-1"`, `number="one"`, ``} {
				t.refused(t.send(t.group(wire.ExactlyOnce).at(0), `number="0"`, number), wire.InvalidMessageID)
			}
			t.delivered()
		}},
		check{"bad-group-id", Recalled, []int{67}, "An empty or missing groupId is refused.", func(t *probe) {
			m := t.singleton()
			t.refused(t.send(m, m.Group, ""), wire.InvalidMessageID)
			t.refused(t.send(m, `groupId="`+m.Group+`"`, ""), wire.InvalidMessageID)
			t.delivered()
		}},
		check{"bad-expiry", Recalled, []int{68, 75}, "A malformed ExpiryTime gets InvalidExpiryTime.",
			malformed(wire.InvalidExpiryTime, "<rm:ExpiryTime>", "<rm:ExpiryTime>about ")},
		check{"unknown-pattern", Recalled, []int{69}, "An unknown reply pattern is refused with InvalidReplyPattern.",
			unroutable(wire.InvalidReplyPattern, ">Response<", ">Telegram<")},
		check{"callback-without-address", Recalled, []int{69}, "Callback without ReplyTo is refused with InvalidReplyPattern.",
			unroutable(wire.InvalidReplyPattern, ">Response<", ">Callback<")},
		check{"both-timers", Recalled, []int{70}, "Both group timers together get InvalidMessageParameters.",
			malformed(wire.InvalidMessageParameters, ` groupExpiryTime=`, wire.MaxIdle(lifetime)+` groupExpiryTime=`)},
		check{"bad-timer", Recalled, []int{70}, "A malformed timer of either kind gets InvalidMessageParameters.", func(t *probe) {
			malformed(wire.InvalidMessageParameters, `groupExpiryTime="`, `groupExpiryTime="about `)(t)
			malformed(wire.InvalidMessageParameters, `groupExpiryTime=`, `groupMaxIdleDuration=`)(t)
		}},
		check{"bad-last", Recalled, []int{70}, "A last that is no boolean gets InvalidMessageParameters.",
			malformed(wire.InvalidMessageParameters, `number="0"`, `number="0" last="perhaps"`)},
		check{"timer-changed", Recalled, []int{71}, "Changing the kind of timer within a group gets InvalidMessageParameters.", changesTimer(func() string { return wire.MaxIdle(lifetime) })},
		check{"timer-dropped", Recalled, []int{71}, "Dropping the timer within a group gets InvalidMessageParameters.", changesTimer(func() string { return "" })},
		check{"group-expiry-too-early", Recalled, []int{72}, "A groupExpiryTime before an earlier message's ExpiryTime gets InvalidMessageParameters.",
			changesTimer(func() string { return wire.GroupExpiry(time.Now().Add(lifetime / 2)) })},
		check{"soap12", Recalled, []int{55, 75}, "In SOAP 1.2 a format fault comes with a Sender fault, and HTTP 400 or 500.", func(t *probe) {
			m := bothTimers(t.group(wire.ExactlyOnce).at(0))
			m.Version = wire.SOAP12
			a := t.send(m)
			t.faulted(a, m, wire.InvalidMessageParameters)
			t.inVersion(a, wire.SOAP12)
		}},
	)
}

// bothTimers makes a message invalid by giving it both group timers, which leaves its identifier and reply pattern readable.
func bothTimers(m wire.Message) wire.Message {
	m.Timer += wire.MaxIdle(lifetime)
	return m
}

// malformed sends a message whose XML has been edited to be invalid, and requires the fault and no delivery.
func malformed(fault wire.Fault, oldNew ...string) func(*probe) {
	return func(t *probe) {
		m := t.group(wire.ExactlyOnce).at(0)
		t.faulted(t.send(m, oldNew...), m, fault)
		t.delivered()
	}
}

// unroutable is malformed for a message that does not say where its reply goes. Any receiver may then leave the RM
// fault out; wsrgate promises to put it in the HTTP response.
func unroutable(fault wire.Fault, oldNew ...string) func(*probe) {
	return func(t *probe) {
		m := t.group(wire.ExactlyOnce).at(0)
		a := t.send(m, oldNew...)
		t.refused(a, fault)
		if t.target.api != "" {
			t.replied(a, m, fault)
		}
		t.delivered()
	}
}

// changesTimer sends a valid message, and then one of the same group with a different timer.
func changesTimer(timer func() string) func(*probe) {
	return func(t *probe) {
		g := t.group(wire.ExactlyOnce)
		t.deliver(g.at(0))
		m := g.at(1)
		m.Timer, m.Expiry = timer(), wire.Time(time.Now().Add(lifetime/4))
		t.faulted(t.send(m), m, wire.InvalidMessageParameters)
		t.delivered(g.at(0))
	}
}

// refused requires a refusal where an RM fault may be impossible to form: that fault, a Client fault or HTTP 400.
func (t *probe) refused(a answer, fault wire.Fault) {
	if slices.ContainsFunc(a.Replies, func(r wire.Reply) bool { return r.Fault != fault }) ||
		len(a.Replies) == 0 && a.SOAPFault != string(wire.Client) && a.status != http.StatusBadRequest {
		t.failf(string(fault)+", a plain Client fault or HTTP 400", "%v", a)
	}
}
