package wire

import (
	"maps"
	"regexp"
)

// rmSchemas hold what a destination may send in each version of WS-ReliableMessaging.
var rmSchemas = map[RM]schema{
	RM2007: rmSchema(RM2007, map[string]model{
		"Sequence":                   open(`Identifier MessageNumber `),
		"SequenceAcknowledgement":    open(`Identifier (((AcknowledgementRange )+|None )(Final )?|(Nack )+)`),
		"SequenceFault":              open(`FaultCode (Detail )?`),
		"CreateSequenceResponse":     open(`Identifier (Expires )?(IncompleteSequenceBehavior )?(Accept )?`),
		"CloseSequenceResponse":      open(`Identifier `),
		"TerminateSequenceResponse":  open(`Identifier `),
		"IncompleteSequenceBehavior": {children: childless, text: true},
		"MaxMessageNumber":           {children: childless, text: true},
		"None":                       {children: childless},
		"Final":                      {children: childless},
		// The schema allows only foreign elements here, but the specification's own faults put an Identifier in.
		"Detail": {children: anything, extensible: true},
	}),
	RM2005: rmSchema(RM2005, map[string]model{
		"Sequence":                open(`Identifier MessageNumber (LastMessage )?`),
		"SequenceAcknowledgement": open(`Identifier ((AcknowledgementRange )+|(Nack )+)`),
		"SequenceFault":           {children: sequence(`FaultCode .*`), extensible: true},
		"CreateSequenceResponse":  open(`Identifier (Expires )?(Accept )?`),
		"TerminateSequence":       open(`Identifier `),
		"LastMessage":             {children: childless},
	}),
}

var anything = regexp.MustCompile("")

// open is the model of an element that may end in foreign elements, and have foreign attributes.
func open(children string) model {
	return model{children: sequence(children + `(other )*`), extensible: true}
}

func rmSchema(v RM, own map[string]model) schema {
	value := model{children: childless, text: true, extensible: true}
	maps.Copy(own, map[string]model{
		"Identifier": value, "MessageNumber": value, "Nack": value, "Expires": value, "FaultCode": value,
		"AcknowledgementRange": {children: childless, required: []string{"Lower", "Upper"}, extensible: true},
		"AckRequested":         open(`Identifier `),
		"Accept":               open(`AcksTo `),
		"AcksTo":               open(`other `),
	})
	return schema{string(v), own}
}

// RMProblems says what the schema of a WS-ReliableMessaging version would refuse in the envelope.
func (e *Envelope) RMProblems(v RM) (problems []string) {
	for _, part := range e.parts(v) {
		problems = append(problems, rmSchemas[v].check(part)...)
	}
	return problems
}
