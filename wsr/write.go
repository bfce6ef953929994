package wsr

import (
	"slices"
	"strconv"

	"wsrgate/soap"
)

// The blocks are written for soap.Build, which binds the prefix "soap".
const blockAttrs = ` xmlns:wsrm="` + Namespace + `" soap:mustUnderstand="1">`

// AppendRequest appends a Request block.
func AppendRequest(b []byte, r *Request) []byte {
	b = append(b, "<wsrm:Request"+blockAttrs+"<wsrm:MessageId"...)
	b = append(soap.AppendAttr(b, "groupId", r.Group), '>')
	if r.Numbered {
		b = appendNumber(append(b, "<wsrm:SequenceNum"...), "number", r.Number)
		if r.Last {
			b = append(b, ` last="true"`...)
		}
		if !r.Timer.Expiry.IsZero() {
			b = soap.AppendAttr(b, "groupExpiryTime", formatDateTime(r.Timer.Expiry))
		} else if r.Timer.MaxIdle > 0 {
			b = soap.AppendAttr(b, "groupMaxIdleDuration", "PT"+strconv.FormatFloat(r.Timer.MaxIdle.Seconds(), 'f', -1, 64)+"S")
		}
		b = append(b, "/>"...)
	}
	b = soap.AppendElement(append(b, "</wsrm:MessageId>"...), "wsrm:ExpiryTime", formatDateTime(r.Expiry))
	b = soap.AppendElement(append(b, "<wsrm:ReplyPattern>"...), "wsrm:Value", r.Pattern.String())
	if r.Pattern == Callback {
		b = appendReplyTo(b, r.ReplyTo)
	}
	b = append(b, "</wsrm:ReplyPattern>"...)
	for i, name := range flagNames {
		if r.Flags.Has(1 << i) {
			b = append(append(append(b, "<wsrm:"...), name...), "/>"...)
		}
	}
	return append(b, "</wsrm:Request>"...)
}

// AppendPollRequest appends a PollRequest block.
func AppendPollRequest(b []byte, p *PollRequest) []byte {
	b = append(b, "<wsrm:PollRequest"+blockAttrs...)
	for _, ref := range p.Refs {
		b = append(soap.AppendAttr(append(b, "<wsrm:RefToMessageIds"...), "groupId", ref.Group), '>')
		for _, r := range ref.Ranges {
			b = append(appendRange(append(b, "<wsrm:SequenceNumRange"...), r), "/>"...)
		}
		b = append(b, "</wsrm:RefToMessageIds>"...)
	}
	if p.ReplyTo != "" {
		b = appendReplyTo(b, p.ReplyTo)
	}
	return append(b, "</wsrm:PollRequest>"...)
}

// AppendResponse appends a Response block, or nothing if there is no reply: the schema allows no empty one.
func AppendResponse(b []byte, replies ...Reply) []byte {
	if len(replies) == 0 {
		return b
	}
	together := func(i int) bool {
		return i > 0 && i < len(replies) && replies[i-1].Numbered && replies[i].Numbered && replies[i-1].Group == replies[i].Group
	}
	b = append(slices.Grow(b, 320), "<wsrm:Response"+blockAttrs...)
	for i, r := range replies {
		if !r.Numbered {
			b = closeReply(soap.AppendAttr(append(b, "<wsrm:NonSequenceReply"...), "groupId", r.Group), r.Fault)
			continue
		}
		if !together(i) {
			b = append(soap.AppendAttr(append(b, "<wsrm:SequenceReplies"...), "groupId", r.Group), '>')
		}
		b = closeReply(appendRange(append(b, "<wsrm:ReplyRange"...), r.Range), r.Fault)
		if !together(i + 1) {
			b = append(b, "</wsrm:SequenceReplies>"...)
		}
	}
	return append(b, "</wsrm:Response>"...)
}

func closeReply(b []byte, fault FaultCode) []byte {
	if fault != "" {
		b = soap.AppendAttr(b, "fault", "wsrm:"+string(fault))
	}
	return append(b, "/>"...)
}

func appendReplyTo(b []byte, address string) []byte {
	return append(soap.AppendElement(append(b, "<wsrm:ReplyTo>"...), "wsrm:BareURI", address), "</wsrm:ReplyTo>"...)
}

func appendRange(b []byte, r Range) []byte {
	return appendNumber(appendNumber(b, "from", r.From), "to", r.To)
}

func appendNumber(b []byte, name string, n uint64) []byte {
	b = append(append(append(b, ' '), name...), `="`...)
	return append(strconv.AppendUint(b, n, 10), '"')
}
