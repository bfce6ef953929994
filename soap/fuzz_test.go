package soap_test

import (
	"bytes"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"testing"

	"wsrgate/soap"
)

// FuzzEnvelope holds that a refusal is a fault that can be sent, and that what is taken means the same once it stands alone.
func FuzzEnvelope(f *testing.F) {
	for _, c := range payloadCases {
		f.Add([]byte(c.envelope))
	}
	for _, c := range malformedBodies {
		f.Add([]byte(envelope(c.body)))
	}
	f.Add(soap.Build(soap.V12, []byte(`<h:a xmlns:h="urn:h" soap:mustUnderstand="true"><b>1</b></h:a>`), soap.Clientf("no").XML(soap.V12)))
	f.Add(soap.Build(soap.V11, nil, soap.Serverf("no").XML(soap.V11)))
	f.Add([]byte(`<?xml version="1.0" encoding="Shift_JIS"?>` + envelope("<a>\x8e\x6c</a>")))
	f.Fuzz(func(t *testing.T, input []byte) {
		checkSkippingAgrees(t, string(input))
		doc := bytes.Clone(input)
		env, err := soap.Decode(http.Header{}, doc)
		if !bytes.Equal(doc, input) {
			t.Fatal("reading changed the input")
		}
		if err != nil {
			checkRefusal(t, env, err)
			return
		}
		var blocks []byte
		for _, h := range env.Headers {
			blocks = append(blocks, soap.Retarget(env.Block(h), soap.V12-env.Version)...)
		}
		again, err := soap.Parse(soap.Build(soap.V12-env.Version, blocks, env.Payload))
		if err != nil || len(again.Headers) != len(env.Headers) || !bytes.Equal(again.Content, env.Payload) {
			t.Fatalf("the blocks %q and the payload %q do not survive another envelope: %v", blocks, env.Payload, err)
		}
		if env.Payload == nil {
			return
		}
		if alone, err := soap.ParseFragment(env.Payload); err != nil || alone.Root != env.Root.Name() {
			t.Fatalf("the payload %q does not stand alone: %v", env.Payload, err)
		}
		if want, err := bodyMeaning(input); err == nil {
			if got, err := meaning(env.Payload); err != nil || !slices.Equal(got, want) {
				t.Fatalf("the payload %q means %q (%v), and the Body meant %q", env.Payload, got, err, want)
			}
		}
	})
}

// FuzzMultipart holds that the parts which are taken can be sent on, and arrive the same.
func FuzzMultipart(f *testing.F) {
	for _, c := range multipartCases {
		f.Add(c.contentType, []byte(c.body))
	}
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		env, err := soap.Decode(typed(contentType), body)
		if err != nil {
			checkRefusal(t, env, err)
			return
		}
		want := slices.Clone(env.Attachments)
		for i := range want {
			if want[i].ContentType == "" {
				want[i].ContentType = "application/octet-stream"
			}
		}
		outType, out := (&soap.Message{Version: env.Version, Body: env.Payload, Attachments: env.Attachments}).Encode()
		again, err := soap.Decode(typed(outType), out)
		if err != nil || !bytes.Equal(again.Content, env.Payload) || len(want)+len(again.Attachments) > 0 && !reflect.DeepEqual(again.Attachments, want) {
			t.Fatalf("sent on %q, and read %q: %v", want, again.Attachments, err)
		}
	})
}

func checkRefusal(t *testing.T, env *soap.Envelope, err error) {
	t.Helper()
	fault, ok := errors.AsType[*soap.Fault](err)
	if !ok || fault.Code == soap.Server || fault.Reason == "" || len(fault.Reason) > 4096 {
		t.Fatalf("the refusal %#v is not a short fault that blames the request", err)
	}
	if answer, err := soap.Parse(soap.Build(env.Version, nil, fault.XML(env.Version))); err != nil || answer.Fault.Code != fault.Code {
		t.Fatalf("the fault %q cannot be read back: %v", fault.Reason, err)
	}
}
