package wss

import (
	"fmt"
	"time"

	"wsrgate/soap"
)

// answerLifetime is how long the Timestamp of an answer is valid. It is the default of WCF and of Apache WSS4J.
const answerLifetime = 5 * time.Minute

// AppendAnswer appends the Security block that the answer to a request needs: a Timestamp if the request had one, and
// otherwise nothing. WCF discards an answer without it. The block is not marked mustUnderstand, because many clients
// write a Timestamp and have no handler that reads one.
func AppendAnswer(header []byte, request *soap.Envelope, now time.Time) []byte {
	const layout = "2006-01-02T15:04:05.000Z"
	for e := range entries(request) {
		if isUtility(e, "Timestamp") {
			return fmt.Appendf(header, `<wsse:Security xmlns:wsse="%s"><wsu:Timestamp xmlns:wsu="%s" wsu:Id="timestamp">`+
				`<wsu:Created>%s</wsu:Created><wsu:Expires>%s</wsu:Expires></wsu:Timestamp></wsse:Security>`,
				e.Parent().Name().Space, e.Name().Space, now.UTC().Format(layout), now.Add(answerLifetime).UTC().Format(layout))
		}
	}
	return header
}

// FailedAuthentication returns the fault for a UsernameToken that is wrong. It does not say which part is.
func FailedAuthentication() error {
	return faultf(failedAuthentication, "the UsernameToken was not accepted: check the user name and the password")
}
