package conformance

import (
	"fmt"
	"math"
	"time"

	"wsrgate/conformance/wire"
)

func syntaxCases() []Case {
	return topic("syntax", anyReceiver,
		check{"valid-replies", Schema, []int{1, 2, 11, 14}, "Acks and faults are valid against the schema and carry mustUnderstand.", func(t *probe) {
			// Every answer in every case is held to the schema. This one draws each kind of reply.
			g := t.group(wire.ExactlyOnce)
			t.deliver(t.singleton(), g.at(0))
			bad := bothTimers(g.at(1))
			t.replied(t.send(bad), bad, wire.InvalidMessageParameters)
		}},
		check{"any-prefix", Schema, []int{5}, "The namespace may have any prefix.", acceptsVariant("rm:", "x-1.y:", "xmlns:rm", "xmlns:x-1.y")},
		check{"default-namespace", Schema, []int{5}, "The namespace may be the default one.", acceptsVariant("<rm:", "<", "</rm:", "</", "xmlns:rm", "xmlns")},
		check{"tag-pairs", Schema, []int{4}, "A flag may be written as a start and an end tag.", acceptsVariant("<rm:AckRequested/>", "<rm:AckRequested></rm:AckRequested>")},
		check{"extensions", Schema, []int{10}, "Foreign attributes and leading foreign elements are ignored.",
			acceptsVariant(`s:mustUnderstand="1">`, `s:mustUnderstand="1" xmlns:x="urn:example:x" x:hop="2"><x:MessageId groupId="decoy"><x:MessageOrder/></x:MessageId>`)},
		check{"soap12", Schema, []int{6, 55}, "A SOAP 1.2 message is acknowledged in SOAP 1.2, and a SOAP 1.1 one in SOAP 1.1.", func(t *probe) {
			old, m := t.singleton(), t.singleton()
			m.Version = wire.SOAP12
			a, b := t.send(old), t.send(m, `mustUnderstand="1"`, `mustUnderstand="true"`)
			t.acked(a, old)
			t.inVersion(a, wire.SOAP11)
			if b.SOAPFault == "VersionMismatch" {
				t.end(Declined, "", "the receiver does not speak SOAP 1.2")
			}
			t.acked(b, m)
			t.inVersion(b, wire.SOAP12)
			t.delivered(old, m)
		}},
		check{"top-number", Schema, []int{7}, "The number 18446744073709551615 is accepted.", func(t *probe) {
			m := t.group(wire.ExactlyOnce).at(math.MaxUint64)
			t.deliver(m)
			t.delivered(m)
		}},
		check{"last-spellings", Schema, []int{8}, "last is true as true or 1, and false as false, 0 or absent.", func(t *probe) {
			for _, last := range []string{"", "false", "0", "true", "1"} {
				g := t.group(wire.ExactlyOnce)
				first := g.at(0)
				first.Last = last
				t.deliver(first)
				if last == "true" || last == "1" {
					t.withheld(g.at(1))
				} else {
					t.deliver(g.at(1))
				}
			}
		}},
		check{"times", Schema, []int{16}, "A time may have an offset, a fraction or no zone.", func(t *probe) {
			future, past := time.Now().Add(lifetime), time.Now().Add(-lifetime)
			for _, expiry := range []string{
				future.In(time.FixedZone("", -11*3600)).Format(time.RFC3339), // a receiver that ignores the offset takes this for the past
				future.UTC().Format("2006-01-02T15:04:05") + ".123456789Z",
				future.UTC().Add(14 * time.Hour).Format("2006-01-02T15:04:05"), // future in every zone
			} {
				m := t.singleton()
				m.Expiry = expiry
				t.deliver(m)
			}
			m := t.singleton()
			m.Expiry = past.In(time.FixedZone("", 11*3600)).Format(time.RFC3339)
			t.withheld(m)
		}},
		check{"durations", Schema, []int{16}, "A duration may have years, months and a fraction.", func(t *probe) {
			for _, idle := range []string{"P1Y2M", "P0Y0M0DT0H10M0.5S"} {
				m := t.group(wire.ExactlyOnce).at(0)
				m.Timer, m.Last = fmt.Sprintf(` groupMaxIdleDuration="%s"`, idle), "true"
				t.deliver(m)
			}
		}},
		check{"opaque-group-id", Schema, nil, "A groupId with an apostrophe and an ampersand comes back unchanged.", func(t *probe) {
			m := t.singleton()
			m.Group = "mid://" + t.token + "@conformance.invalid/o'hara?a=1&b=%2F"
			t.deliver(m)
		}},
		check{"attachment", Recalled, nil, "A message may be an empty Body with one attachment.", func(t *probe) {
			m := t.group(wire.InOrder).at(0)
			bare := m
			bare.Body = ""
			c := t.soap(wire.SOAP11, "--part\r\nContent-Type: text/xml; charset=UTF-8\r\nContent-ID: <root>\r\n\r\n"+bare.XML()+
				"\r\n--part\r\nContent-Type: application/octet-stream\r\nContent-Transfer-Encoding: binary\r\nContent-ID: <data>\r\n\r\n"+
				m.Body+"\x00\xff\r\n--part--\r\n")
			c.contentType = `multipart/related; type="text/xml"; start="<root>"; boundary=part`
			t.acked(t.offered(t.post(c)), m)
			t.delivered(m)
		}},
		check{"lenient", Contract, []int{65}, "A Request without mustUnderstand, with a zoneless time in UTC and a needless ReplyTo, is accepted.", func(t *probe) {
			m := t.singleton()
			m.Expiry, m.ReplyTo = time.Now().UTC().Add(lifetime).Format("2006-01-02T15:04:05"), t.base+"/unused"
			t.acked(t.send(m, ` s:mustUnderstand="1"`, ""), m)
			t.delivered(m)
		}},
	)
}

// acceptsVariant sends a valid message whose XML is written in an unusual way.
func acceptsVariant(oldNew ...string) func(*probe) {
	return func(t *probe) {
		m := t.group(wire.ExactlyOnce).at(0)
		t.acked(t.send(m, oldNew...), m)
		t.delivered(m)
	}
}
