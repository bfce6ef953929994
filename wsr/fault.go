package wsr

import (
	"fmt"

	"wsrgate/soap"
)

// A FaultCode names a fault. The empty code means an Ack.
type FaultCode string

// The format faults of WS-Reliability, then its processing faults.
const (
	InvalidRequest           FaultCode = "InvalidRequest"
	InvalidPollRequest       FaultCode = "InvalidPollRequest"
	InvalidMessageID         FaultCode = "InvalidMessageId"
	InvalidMessageParameters FaultCode = "InvalidMessageParameters"
	InvalidReplyPattern      FaultCode = "InvalidReplyPattern"
	InvalidExpiryTime        FaultCode = "InvalidExpiryTime"

	FeatureNotSupported        FaultCode = "FeatureNotSupported"
	PermanentProcessingFailure FaultCode = "PermanentProcessingFailure"
	MessageProcessingFailure   FaultCode = "MessageProcessingFailure"
	GroupAborted               FaultCode = "GroupAborted"
)

// The faults of WS-RM that we give or act on. Each but the first is the end of its sequence.
const (
	CreateSequenceRefused     FaultCode = "CreateSequenceRefused"
	UnknownSequence           FaultCode = "UnknownSequence"
	SequenceTerminated        FaultCode = "SequenceTerminated"
	SequenceClosed            FaultCode = "SequenceClosed"
	MessageNumberRollover     FaultCode = "MessageNumberRollover"
	LastMessageNumberExceeded FaultCode = "LastMessageNumberExceeded"
)

// EndsSequence reports whether the code says that a sequence will take no more.
func (c FaultCode) EndsSequence() bool {
	return c == UnknownSequence || c == SequenceTerminated || c == SequenceClosed || c == MessageNumberRollover || c == LastMessageNumberExceeded
}

// IsFormat reports whether the code blames the header.
func (c FaultCode) IsFormat() bool {
	switch c {
	case InvalidRequest, InvalidPollRequest, InvalidMessageID, InvalidMessageParameters, InvalidReplyPattern, InvalidExpiryTime:
		return true
	}
	return false
}

// IsFinal reports whether the code tells the sender to stop resending.
func (c FaultCode) IsFinal() bool {
	return c.IsFormat() || c == FeatureNotSupported || c == PermanentProcessingFailure || c == GroupAborted
}

// A Fault is a fault code with its cause, in words that the sender may see.
type Fault struct {
	Code   FaultCode
	Reason string
}

// Faultf returns a fault.
func Faultf(code FaultCode, format string, args ...any) *Fault {
	return &Fault{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return string(f.Code) + ": " + f.Reason }

// SOAP returns the SOAP fault that goes with f in a Body.
func (f *Fault) SOAP() *soap.Fault {
	if f.Code.IsFormat() {
		return &soap.Fault{Code: soap.Client, Reason: f.Error()}
	}
	return &soap.Fault{Code: soap.Server, Reason: f.Error()}
}
