package wss

import (
	"fmt"
	"time"

	"wsrgate/soap"
)

// answerLifetime is how long the Timestamp of an answer is valid. It is the default of WCF and of Apache WSS4J.
const answerLifetime = 5 * time.Minute

// An Answer is the Security block that the answer to a request needs. The zero Answer is none. It holds no part of the
// request, whose memory may be given back before the answer is written.
type Answer struct{ namespace, utilityNamespace string }

// AnswerTo returns a Timestamp for a request that has one, since WCF discards an answer without it.
func AnswerTo(request *soap.Envelope) Answer {
	for e := range entries(request) {
		if isUtility(e, "Timestamp") {
			return Answer{e.Parent().Name().Space, e.Name().Space}
		}
	}
	return Answer{}
}

// Append appends the block. It is not marked mustUnderstand, because many clients write a Timestamp and have no
// handler that reads one.
func (a Answer) Append(header []byte) []byte {
	if a == (Answer{}) {
		return header
	}
	const layout = "2006-01-02T15:04:05.000Z"
	now := time.Now().UTC()
	return fmt.Appendf(header, `<wsse:Security xmlns:wsse="%s"><wsu:Timestamp xmlns:wsu="%s" wsu:Id="timestamp">`+
		`<wsu:Created>%s</wsu:Created><wsu:Expires>%s</wsu:Expires></wsu:Timestamp></wsse:Security>`,
		a.namespace, a.utilityNamespace, now.Format(layout), now.Add(answerLifetime).Format(layout))
}

// FailedAuthentication returns the fault for a UsernameToken that is wrong. It does not say which part is.
func FailedAuthentication() error {
	return faultf(failedAuthentication, "the UsernameToken was not accepted: check the user name and the password")
}
