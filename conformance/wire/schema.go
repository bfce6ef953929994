package wire

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"
)

// Fault is the code of an RM fault.
type Fault string

// The ten RM faults: six of format, then four of processing.
const (
	InvalidRequest             Fault = "InvalidRequest"
	InvalidPollRequest         Fault = "InvalidPollRequest"
	InvalidMessageID           Fault = "InvalidMessageId"
	InvalidMessageParameters   Fault = "InvalidMessageParameters"
	InvalidReplyPattern        Fault = "InvalidReplyPattern"
	InvalidExpiryTime          Fault = "InvalidExpiryTime"
	FeatureNotSupported        Fault = "FeatureNotSupported"
	PermanentProcessingFailure Fault = "PermanentProcessingFailure"
	MessageProcessingFailure   Fault = "MessageProcessingFailure"
	GroupAborted               Fault = "GroupAborted"
)

// Side is the party blamed by the SOAP Fault that goes with f. It is empty for an unknown code.
func (f Fault) Side() Side {
	switch f {
	case InvalidRequest, InvalidPollRequest, InvalidMessageID, InvalidMessageParameters, InvalidReplyPattern, InvalidExpiryTime:
		return Client
	case FeatureNotSupported, PermanentProcessingFailure, MessageProcessingFailure, GroupAborted:
		return Server
	}
	return ""
}

// A model is what the OASIS schema allows in one element.
type model struct {
	children           *regexp.Regexp // over the children's names, each followed by a space; foreign ones are "other"
	required, optional []string       // unqualified attributes
	extensible         bool           // takes foreign attributes
	text               bool
}

// A schema is the models of one namespace, by element name.
type schema struct {
	namespace string
	models    map[string]model
}

func sequence(pattern string) *regexp.Regexp { return regexp.MustCompile("^" + pattern + "$") }

var (
	childless = sequence("")
	duration  = regexp.MustCompile(`^-?P(\d+Y)?(\d+M)?(\d+D)?(T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?$`)
	models    = map[string]model{
		"Request":              {children: sequence(`(other )*MessageId ExpiryTime ReplyPattern (AckRequested )?(DuplicateElimination )?(MessageOrder )?`), extensible: true},
		"MessageId":            {children: sequence(`(SequenceNum )?`), required: []string{"groupId"}},
		"SequenceNum":          {children: childless, required: []string{"number"}, optional: []string{"last", "groupExpiryTime", "groupMaxIdleDuration"}},
		"ExpiryTime":           {children: childless, text: true},
		"ReplyPattern":         {children: sequence(`Value (ReplyTo )?`)},
		"Value":                {children: childless, text: true},
		"ReplyTo":              {children: sequence(`\w+ `), optional: []string{"reference-scheme"}},
		"BareURI":              {children: childless, text: true},
		"AckRequested":         {children: childless},
		"DuplicateElimination": {children: childless},
		"MessageOrder":         {children: childless},
		"PollRequest":          {children: sequence(`(other )*(RefToMessageIds )+(ReplyTo )?`), extensible: true},
		"RefToMessageIds":      {children: sequence(`(SequenceNumRange )*`), required: []string{"groupId"}},
		"SequenceNumRange":     {children: childless, required: []string{"from", "to"}},
		"Response":             {children: sequence(`(other )*(NonSequenceReply |SequenceReplies )+`), extensible: true},
		"NonSequenceReply":     {children: sequence(`(other )*`), required: []string{"groupId"}, optional: []string{"fault"}, extensible: true},
		"SequenceReplies":      {children: sequence(`(other )*(ReplyRange )+`), required: []string{"groupId"}, extensible: true},
		"ReplyRange":           {children: sequence(`(other )*`), required: []string{"from", "to"}, optional: []string{"fault"}, extensible: true},
	}
)

func checkBlock(block *etree.Element, v Version) []string {
	problems := schema{Namespace, models}.check(block)
	if !slices.ContainsFunc(block.Attr, func(a etree.Attr) bool {
		return a.Key == "mustUnderstand" && a.Space != "" && a.NamespaceURI() == string(v) && (a.Value == "1" || a.Value == "true" && v == SOAP12)
	}) {
		problems = append(problems, block.Tag+" lacks mustUnderstand in the envelope's namespace")
	}
	return problems
}

func (s schema) check(el *etree.Element) (problems []string) {
	m, known := s.models[el.Tag]
	if !known {
		return []string{el.Tag + " is not in the schema"}
	}
	problem := func(format string, args ...any) { problems = append(problems, el.Tag+" "+fmt.Sprintf(format, args...)) }

	var names strings.Builder
	for _, child := range el.ChildElements() {
		switch child.NamespaceURI() {
		case s.namespace:
			names.WriteString(child.Tag + " ")
			problems = append(problems, s.check(child)...)
		case "":
			names.WriteString("unqualified ")
		default:
			names.WriteString("other ")
		}
	}
	if !m.children.MatchString(names.String()) {
		problem("may not have the children [%s]", strings.TrimSpace(names.String()))
	}
	if content := el.Text(); m.text && !valid(el, el.Tag, content) || !m.text && (text(el) != "" || m.children == childless && content != "") {
		problem("may not hold %q", content)
	}
	for _, name := range m.required {
		if attr(el, name) == "" {
			problem("lacks @%s", name)
		}
	}
	for _, a := range el.Attr {
		switch {
		case a.Space == "xmlns" || a.FullKey() == "xmlns" || a.Space != "" && m.extensible:
		case a.Space != "" || !slices.Contains(m.required, a.Key) && !slices.Contains(m.optional, a.Key):
			problem("may not have @%s", a.FullKey())
		case !valid(el, a.Key, a.Value):
			problem("may not have @%s=%q", a.Key, a.Value)
		}
	}
	if r := readRange(el); r.From > r.To {
		problem("runs backwards, from %d to %d", r.From, r.To)
	}
	return problems
}

// valid checks the value of an attribute or text element of that name against its type.
func valid(el *etree.Element, name, raw string) bool {
	var err error
	value := strings.TrimSpace(raw)
	switch name {
	case "number", "from", "to", "Lower", "Upper", "MessageNumber", "Nack":
		_, err = parseNumber(value)
	case "ExpiryTime", "groupExpiryTime":
		_, err = ParseTime(value)
	case "IncompleteSequenceBehavior":
		return slices.Contains([]string{"NoDiscard", "DiscardFollowingFirstGap", "DiscardEntireSequence"}, raw)
	case "groupMaxIdleDuration", "Expires":
		return duration.MatchString(value) && !strings.HasSuffix(value, "P") && !strings.HasSuffix(value, "T")
	case "last":
		return slices.Contains([]string{"true", "false", "1", "0"}, value)
	case "Value":
		return slices.Contains([]Pattern{Response, Callback, Poll}, Pattern(raw))
	case "fault":
		namespace, code := resolve(el, value)
		return namespace == Namespace && Fault(code).Side() != ""
	}
	return err == nil
}

// resolve reads a QName that is written in el. A child of that name resolves its prefix just as the QName does.
func resolve(el *etree.Element, qname string) (namespace, name string) {
	child := el.CreateElement(qname)
	defer el.RemoveChild(child)
	return child.NamespaceURI(), child.Tag
}

// ParseDuration reads an xsd:duration, with 30 days to a month and 365 to a year.
func ParseDuration(s string) (seconds float64, ok bool) {
	parts := duration.FindStringSubmatch(s)
	if parts == nil {
		return 0, false
	}
	const day = 24 * 3600
	for i, unit := range map[int]float64{1: 365 * day, 2: 30 * day, 3: day, 5: 3600, 6: 60, 7: 1} {
		n, _ := strconv.ParseFloat(strings.TrimRight(parts[i], "YMDHS"), 64) // an absent part is zero
		seconds += n * unit
	}
	return seconds, s[0] != '-'
}
