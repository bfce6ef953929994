package service

import "net/http"

// A Class says what the result of a call means for its message. docs/services.md has the same table for users.
type Class uint8

// The classes. All but Answered are what Cosminexus's Table 5-22 calls an error
// that is not user-defined: there is no reply, and the error is logged.
const (
	// Failed means that the service could not do the work. It costs a delivery, with the queue's backoff.
	Failed Class = iota
	// Rejected means that the message itself is wrong. It costs a delivery, and waiting longer would not help.
	Rejected
	// Unavailable means that the service did not take the request up. It costs nothing, however long it lasts.
	Unavailable
	// Unclear means that the cause may be the message or an outage, and that the work may have been done.
	Unclear
	// Unreadable means that the service ran but its answer is of no use, so it must not be called again.
	Unreadable
	// Answered means a response, no response, or a user-defined exception. The message is done.
	Answered
)

func (c Class) String() string {
	return [...]string{"failed", "rejected", "unavailable", "unclear", "unreadable", "answered"}[c]
}

// A bodyKind is what an adapter found in the body of an answer.
type bodyKind uint8

const (
	noContent       bodyKind = iota // the body is blank
	responseContent                 // a response, which may be an envelope with an empty Body
	userFault                       // a SOAP fault that is a user-defined exception
	senderFault                     // any other fault with the code Client or Sender
	securityFault                   // a WS-Security fault, which is about the gateway's credentials
	otherFault                      // any other SOAP fault
	htmlPage                        // HTML where an envelope was expected
	unusableContent                 // an envelope that cannot be read, or a body that is over the limit
	cutContent                      // the connection ended, or the time ran out, before the whole answer had come
)

// A result is what happened in one call, in terms that every adapter can give.
type result struct {
	// sent is false if the service cannot have received the request.
	sent bool
	// status is the HTTP status, or zero if none came.
	status  int
	content bodyKind
	// twoWay is set if the service's WSDL promises a response.
	twoWay bool
	// listedAsFault and listedAsError are set if the status is in the service's setting faults or errors.
	listedAsFault, listedAsError bool
}

// classify looks at the status first and at the body second, because a proxy or
// a container that turns a request away may put anything in the body.
func classify(r result) Class {
	success := r.status/100 == 2
	switch {
	case !r.sent:
		return Unavailable
	case r.listedAsError:
		return Failed
	case r.listedAsFault && r.content == unusableContent:
		return Unreadable
	case r.listedAsFault && r.content == cutContent:
		return Unclear
	case r.listedAsFault:
		return Answered
	case meansUnavailable(r.status), r.content == securityFault:
		return Unavailable
	// SOAP 1.1 (section 6.2) sends a fault under 500 and SOAP 1.2 (part 2, section 7.5.2.2) a Sender fault under 400. Some stacks use 200.
	case r.content == userFault && (success || r.status == http.StatusBadRequest || r.status == http.StatusInternalServerError):
		return Answered
	case blamesRequest(r.status), r.content == senderFault:
		return Rejected
	case r.content == userFault, r.content == otherFault:
		return Failed
	case !success, r.content == htmlPage, r.content == cutContent:
		return Unclear
	case r.content == unusableContent, r.content == noContent && r.twoWay:
		return Unreadable
	}
	return Answered
}

// meansUnavailable reports whether a status is about the service and not about this request, so that any request would
// get it just now. A redirect counts, since it is never followed.
func meansUnavailable(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return true
	}
	return status/100 == 3
}

// blamesRequest reports the statuses that say that this request is wrong (RFC 9110, section 15.5).
func blamesRequest(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return true
	}
	return false
}
