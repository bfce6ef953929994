package wsr

import (
	"cmp"
	"strings"
	"time"

	"wsrgate/soap"
)

// Limits on a header block.
const (
	MaxGroupIDLength = 1024
	MaxPollRefs      = 10_000
)

// ParseRequest reads a Request block. With a fault it still returns what could
// be read, so that the fault can be addressed: Group is empty if it cannot.
//
// Children may come in any order and mustUnderstand may be missing, since the meaning is clear.
func ParseRequest(block *soap.Element) (Request, *Fault) {
	var r Request
	var id, expiry, pattern *soap.Element
	var flags [len(flagNames)]*soap.Element
	var shape *Fault
	for c := range block.Children() {
		var slot **soap.Element
		switch {
		case !c.In(Namespace):
			continue
		case c.Is(Namespace, "MessageId"):
			slot = &id
		case c.Is(Namespace, "ExpiryTime"):
			slot = &expiry
		case c.Is(Namespace, "ReplyPattern"):
			slot = &pattern
		}
		for i, name := range flagNames {
			if c.Is(Namespace, name) {
				slot, r.Flags = &flags[i], r.Flags|1<<i
			}
		}
		switch {
		case slot == nil:
			shape = Faultf(InvalidRequest, "Request cannot hold the element %.60s", c.Name().Local)
		case *slot != nil:
			shape = Faultf(InvalidRequest, "Request holds %s twice", c.Name().Local)
		default:
			*slot = c
		}
	}
	return r, cmp.Or(r.readID(id), shape, r.readExpiry(expiry), r.readPattern(pattern), r.checkFlags())
}

func readGroupID(e *soap.Element) (string, *Fault) {
	group := strings.TrimSpace(e.Attr("groupId"))
	if group == "" {
		return "", Faultf(InvalidMessageID, "%s has no groupId", e.Name().Local)
	}
	if len(group) > MaxGroupIDLength {
		return "", Faultf(InvalidMessageID, "groupId is over the limit of %d bytes", MaxGroupIDLength)
	}
	return group, nil
}

func (r *Request) readID(id *soap.Element) (fault *Fault) {
	if id == nil {
		return Faultf(InvalidRequest, "Request has no MessageId")
	}
	if r.Group, fault = readGroupID(id); fault != nil {
		return fault
	}
	var seq *soap.Element
	for c := range id.Children() {
		// Passing over a misspelt SequenceNum would make a whole group duplicates of one singleton.
		if seq != nil || !c.Is(Namespace, "SequenceNum") {
			return Faultf(InvalidMessageID, "MessageId may hold only one SequenceNum, in the namespace %s", Namespace)
		}
		seq = c
	}
	if seq == nil {
		return nil
	}
	r.Number, r.Numbered = ParseNumber(seq.Attr("number"))
	if !r.Numbered {
		r.Number = 0
		return Faultf(InvalidMessageID, "number %.40q is not a whole number from 0 to 2^64-1", seq.Attr("number"))
	}
	return r.readParameters(seq)
}

func (r *Request) readParameters(seq *soap.Element) *Fault {
	if seq.HasAttr("last") {
		switch last := strings.TrimSpace(seq.Attr("last")); last {
		case "true", "1":
			r.Last = true
		case "false", "0":
		default:
			return Faultf(InvalidMessageParameters, "last=%.40q is neither true nor false", last)
		}
	}
	const expiryName, idleName = "groupExpiryTime", "groupMaxIdleDuration"
	switch hasExpiry, hasIdle := seq.HasAttr(expiryName), seq.HasAttr(idleName); {
	case hasExpiry && hasIdle:
		return Faultf(InvalidMessageParameters, "a group has %s or %s, not both", expiryName, idleName)
	case hasExpiry:
		t, ok := soap.ParseDateTime(seq.Attr(expiryName))
		if !ok {
			return Faultf(InvalidMessageParameters, "%s %.40q is not a time such as 2030-01-31T09:00:00Z", expiryName, seq.Attr(expiryName))
		}
		r.Timer.Expiry = t
	case hasIdle:
		d, ok := ParseDuration(seq.Attr(idleName))
		if !ok {
			return Faultf(InvalidMessageParameters, "%s %.40q is not a duration such as PT10M", idleName, seq.Attr(idleName))
		}
		r.Timer.MaxIdle = max(d, time.Nanosecond)
	}
	return nil
}

func (r *Request) readExpiry(expiry *soap.Element) *Fault {
	if expiry == nil {
		return Faultf(InvalidRequest, "Request has no ExpiryTime")
	}
	t, ok := soap.ParseDateTime(expiry.Text())
	if !ok {
		return Faultf(InvalidExpiryTime, "ExpiryTime %.40q is not a time such as 2030-01-31T09:00:00Z", expiry.Token())
	}
	r.Expiry = t
	return nil
}

// readPattern leaves the pattern at Response unless another is usable: that is the only way back that is left.
func (r *Request) readPattern(pattern *soap.Element) (fault *Fault) {
	if pattern == nil {
		return Faultf(InvalidRequest, "Request has no ReplyPattern")
	}
	switch value := pattern.Child(Namespace, "Value").Token(); value {
	case "Response":
	case "Poll":
		r.Pattern = Poll
	case "Callback":
		if r.ReplyTo, fault = readReplyTo(pattern.Child(Namespace, "ReplyTo"), InvalidReplyPattern); fault != nil {
			return fault
		}
		r.Pattern = Callback
	default:
		return Faultf(InvalidReplyPattern, "the reply pattern %.40q is not Response, Callback or Poll", value)
	}
	return nil
}

func readReplyTo(replyTo *soap.Element, invalid FaultCode) (string, *Fault) {
	child := replyTo.FirstChild()
	if child != nil && !child.Is(Namespace, "BareURI") {
		return "", Faultf(FeatureNotSupported, "ReplyTo holds %.60s, and only BareURI is supported", child.Name().Local)
	}
	address := cmp.Or(child.Token(), replyTo.Token())
	if address == "" {
		return "", Faultf(invalid, "a callback needs a ReplyTo with a BareURI")
	}
	return address, nil
}

func (r *Request) checkFlags() *Fault {
	if r.Flags.Has(MessageOrder) && (!r.Flags.Has(AckRequested|DuplicateElimination) || !r.Numbered) {
		r.Flags &^= MessageOrder
		return Faultf(InvalidRequest, "MessageOrder needs AckRequested, DuplicateElimination and a SequenceNum")
	}
	return nil
}

// ParsePollRequest reads a PollRequest block, with each group once. With a
// fault, the last Ref names the group at fault, if there is one.
func ParsePollRequest(block *soap.Element) (p PollRequest, fault *Fault) {
	index, count := map[string]int{}, 0
	for c := range block.Children() {
		if !c.Is(Namespace, "RefToMessageIds") {
			continue
		}
		var ref Ref
		if ref.Group, fault = readGroupID(c); fault != nil {
			return PollRequest{}, fault
		}
		i, seen := index[ref.Group]
		if !seen {
			i, index[ref.Group], p.Refs = len(p.Refs), len(p.Refs), append(p.Refs, ref)
		}
		count++
		if c.FirstChild() == nil {
			p.Refs[i].Ranges.Add(everyNumber)
		}
		for e := range c.Children() {
			r, ok := readRange(e, "from", "to")
			count++
			if !ok || !e.Is(Namespace, "SequenceNumRange") {
				return PollRequest{Refs: []Ref{ref}}, Faultf(InvalidMessageID, "the range from=%.30q to=%.30q is not valid", e.Attr("from"), e.Attr("to"))
			}
			if count <= MaxPollRefs {
				p.Refs[i].Ranges.Add(r)
			}
		}
		if count > MaxPollRefs {
			return p, Faultf(InvalidPollRequest, "the poll names more than the limit of %d groups and ranges", MaxPollRefs)
		}
	}
	if len(p.Refs) == 0 {
		return p, Faultf(InvalidPollRequest, "PollRequest has no RefToMessageIds")
	}
	if replyTo := block.Child(Namespace, "ReplyTo"); replyTo != nil {
		p.ReplyTo, fault = readReplyTo(replyTo, InvalidPollRequest)
	}
	return p, fault
}

var everyNumber = Range{0, 1<<64 - 1}

func readRange(e *soap.Element, lower, upper string) (Range, bool) {
	from, okFrom := ParseNumber(e.Attr(lower))
	to, okTo := ParseNumber(e.Attr(upper))
	return Range{from, to}, okFrom && okTo && from <= to
}

// RepliesIn reads an envelope's Response blocks. A reply that cannot be read
// is left out, so its messages stay unacknowledged.
func RepliesIn(env *soap.Envelope) (replies []Reply) {
	for _, block := range env.Headers {
		if block.Is(Namespace, "Response") {
			replies = appendReplies(replies, block)
		}
	}
	return replies
}

func appendReplies(replies []Reply, block *soap.Element) []Reply {
	for c := range block.Children() {
		group := strings.TrimSpace(c.Attr("groupId"))
		switch {
		case c.Is(Namespace, "NonSequenceReply"):
			replies = append(replies, Reply{Group: group, Fault: readFaultCode(c)})
		case c.Is(Namespace, "SequenceReplies") && !c.HasAttr("fault"):
			for e := range c.Children() {
				if r, ok := readRange(e, "from", "to"); ok && e.Is(Namespace, "ReplyRange") {
					replies = append(replies, Reply{Group: group, Numbered: true, Range: r, Fault: readFaultCode(e)})
				}
			}
		}
	}
	return replies
}

// readFaultCode takes a code that it does not know as the transient one: never as an Ack, nor as final.
func readFaultCode(e *soap.Element) FaultCode {
	if !e.HasAttr("fault") {
		return ""
	}
	name := e.Resolve(e.Attr("fault"))
	if code := FaultCode(name.Local); code.IsFinal() && (name.Space == Namespace || name.Space == "") {
		return code
	}
	return MessageProcessingFailure
}
