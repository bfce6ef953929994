package soapmap

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/soap"
	"wsrgate/soap/wss"
	"wsrgate/store/message"
	"wsrgate/wsr"
)

var anyText = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
	"", "<a/>", " <a/><b>\r\n</b> ", "<!--c--><a xmlns='urn:a'/>", "<soap:a/>", "\uFEFF<a/>", "<?xml version='1.0'?><a/>",
	`<i:Include xmlns:i="http://www.w3.org/2004/08/xop/include" href="cid:a"/>`, strings.Repeat("<a>", 255) + strings.Repeat("</a>", 255),
}))

func anyFields(t *rapid.T, named bool) (fields message.Fields) {
	for _, name := range rapid.SliceOfNDistinct(rapid.StringMatching(`[a-z語<&" ]{1,3}`), 0, 3, rapid.ID).Draw(t, "names") {
		value := rapid.OneOf(rapid.Map(rapid.String(), message.String), rapid.Map(rapid.Int64(), message.Long),
			rapid.Map(rapid.Float64(), message.Double), rapid.Just(message.Value{})).Draw(t, "value")
		if !named {
			name = ""
		}
		fields = append(fields, message.Field{Name: name, Value: value})
	}
	return fields
}

func anyMessage(t *rapid.T) *message.Message {
	m := message.New()
	m.CorrelationID, m.Properties = rapid.StringMatching(`[ -~\t語]*`).Draw(t, "correlation id"), anyFields(t, true)
	m.ContentType = rapid.SampledFrom([]string{"", "text/xml", "text/plain; charset=Shift_JIS"}).Draw(t, "content type")
	m.BodyType = message.BodyType(rapid.IntRange(0, 5).Draw(t, "body type"))
	switch m.BodyType {
	case message.Text:
		m.Data = []byte(anyText.Draw(t, "text"))
	case message.Bytes, message.Object:
		m.Data = rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
	case message.Map, message.Stream:
		m.Entries = anyFields(t, m.BodyType == message.Map)
	}
	for _, id := range []string{"a", "b"}[:rapid.IntRange(0, 2).Draw(t, "attachments")] {
		m.Attachments = append(m.Attachments, message.Attachment{ContentID: id, ContentType: "image/png", Data: []byte(anyText.Draw(t, "part"))})
	}
	return m
}

// spelledOut shows every field with its type, and an empty slice like a nil one.
func spelledOut(m *message.Message) string {
	return strings.NewReplacer("(nil)", "{}", "[]byte", "[]uint8").Replace(fmt.Sprintf("%#v", *m))
}

func requireSame(t *rapid.T, got, want *message.Message, err error) {
	if err != nil || spelledOut(got) != spelledOut(want) {
		t.Fatalf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestAnyMessageSurvivesAHop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyMessage(t)
		contentType, body := Write(want, soap.Version(rapid.IntRange(0, 1).Draw(t, "version")), rapid.Bool().Draw(t, "attach")).Encode()
		env, err := soap.Decode(http.Header{"Content-Type": {contentType}}, body)
		if err != nil {
			t.Fatalf("%v in %s", err, body)
		}
		got, err := Read(env)
		requireSame(t, got, want, err)
	})
}

func TestAnyMessageSurvivesTheInlineForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyMessage(t)
		e, err := soap.ParseElement(append(AppendInline([]byte(`<x xmlns:m="`+Namespace+`"`), want), "</x>"...))
		if err != nil {
			t.Fatal(err)
		}
		got, err := ReadInline(e, nil)
		requireSame(t, got, want, err)
	})
}

func TestOnlyTheSendersOwnHeadersGoOn(t *testing.T) {
	env, err := soap.Parse(soap.Build(soap.V11, []byte(`<a:Action xmlns:a="`+addressing[0]+`">urn:op</a:Action><Security xmlns="`+wss.Namespace+`"/>`+
		`<Sequence xmlns="http://schemas.fujitsu.com/rm"/><tenant soap:mustUnderstand="1">7</tenant>`), nil))
	if err != nil {
		t.Fatal(err)
	}
	body := ReadBody(env)
	if err := CheckUnderstood(env, wsr.Reliability); err != nil || body.Action != "urn:op" || len(body.Blocks) != 1 || !bytes.HasPrefix(body.Blocks[0], []byte("<tenant ")) {
		t.Errorf("got the action %q, the blocks %q and %v", body.Action, body.Blocks, err)
	}
}
