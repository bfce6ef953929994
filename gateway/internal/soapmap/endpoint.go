package soapmap

import (
	"net/http"

	"wsrgate/gateway/config"
	"wsrgate/soap"
)

// Endpoint returns the means to call a configured address, with its credentials.
func Endpoint(r config.Remote, connections int) *soap.Endpoint {
	credentials := &http.Request{Header: http.Header{}}
	if r.Username != "" {
		credentials.SetBasicAuth(r.Username, r.Password.Value())
	} else if token := r.Token.Value(); token != "" {
		credentials.Header.Set("Authorization", "Bearer "+token)
	}
	return soap.NewEndpoint(r.URL, credentials.Header, connections, r.TLS.Config())
}

// CallHeader returns the HTTP headers of a call that is safe to repeat under its key.
func CallHeader(idempotencyKey, traceparent string) http.Header {
	header := http.Header{"Idempotency-Key": {idempotencyKey}}
	if traceparent != "" {
		header["Traceparent"] = []string{traceparent}
	}
	return header
}
