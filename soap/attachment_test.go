package soap_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/soap"
)

const related = "multipart/related; boundary=uuid:1"

// parts joins MIME parts, each its headers, an empty line and its content.
func parts(each ...string) string {
	return "--uuid:1\r\n" + strings.Join(each, "\r\n--uuid:1\r\n") + "\r\n--uuid:1--\r\n"
}

func including(href string) string {
	return "\r\n" + envelope(`<a><x:Include xmlns:x="http://www.w3.org/2004/08/xop/include" href="`+href+`"/></a>`)
}

var rootPart = "Content-Type: text/xml\r\nContent-ID: <root>\r\n\r\n" + envelope("<a/>")

var multipartCases = []struct {
	name, contentType, body string
	want                    soap.Attachment
	refusal                 string
}{
	{name: "no start and no Content-ID", contentType: related, body: parts(rootPart, "\r\n\x00\xFF\r\n"), want: soap.Attachment{Data: []byte("\x00\xFF\r\n")}},
	{name: "a root that is not first", contentType: `Multipart/Related;TYPE=text/xml; Start="<root>" ;BOUNDARY="uuid:1"`,
		body: "preamble\r\n" + parts("content-id: x\r\n\r\n1", rootPart) + "epilogue", want: soap.Attachment{ContentID: "x", Data: []byte("1")}},
	{name: "bare line feeds", contentType: related, body: strings.ReplaceAll(parts(rootPart, "\r\n1"), "\r", ""), want: soap.Attachment{Data: []byte("1")}},
	{name: "base64", contentType: related, body: parts(rootPart, "Content-Type: image/png\r\nContent-Transfer-Encoding: BASE64\r\nContent-Disposition: attachment; filename=\"茶.png\"\r\n\r\nAAEC\r\n/w==\r\n"),
		want: soap.Attachment{ContentType: "image/png", Headers: []string{`Content-Disposition: attachment; filename="茶.png"`}, Data: []byte("\x00\x01\x02\xFF")}},
	{name: "quoted-printable", contentType: related, body: parts(rootPart, "Content-Transfer-Encoding: quoted-printable\r\n\r\ncaf=C3=A9=\r\n!"), want: soap.Attachment{Data: []byte("café!")}},
	{name: "an escaped reference", contentType: related, body: parts(including("cid:a%40b"), "Content-ID: <a@b>\r\n\r\n1"), want: soap.Attachment{ContentID: "a@b", Data: []byte("1")}},
	{name: "a reference to a URL", contentType: related, body: parts(including("http://127.0.0.1/a"), "\r\n1"), refusal: "not a cid: URL"},
	{name: "a reference to no part", contentType: related, body: parts(including("cid:b"), "Content-ID: <a>\r\n\r\n1"), refusal: "cid:b"},
	{name: "no boundary", contentType: "multipart/related", body: parts(rootPart), refusal: "no boundary"},
	{name: "an unknown start", contentType: related + "; start=other", body: parts(rootPart), refusal: `start="other"`},
	{name: "bad base64", contentType: related, body: parts(rootPart, "Content-Transfer-Encoding: base64\r\n\r\n*"), refusal: "part 2"},
	{name: "an unknown encoding", contentType: related, body: parts(rootPart, "Content-Transfer-Encoding: uuencode\r\n\r\n1"), refusal: "uuencode"},
}

func TestMultipart(t *testing.T) {
	for _, c := range multipartCases {
		env, err := soap.Decode(typed(c.contentType), []byte(c.body))
		if c.refusal != "" {
			wantRefusal(t, err, c.refusal)
		} else if err != nil || !env.Root.Is("", "a") || !reflect.DeepEqual(env.Attachments, []soap.Attachment{c.want}) {
			t.Errorf("%s: got %q, %v", c.name, env.Attachments, err)
		}
	}
}

// A message that is cut off between two parts must not pass for one with fewer attachments.
func TestEveryCutOffMultipartIsRefused(t *testing.T) {
	body := parts(rootPart, "Content-ID: <a>\r\n\r\nfirst", "Content-ID: <b>\r\n\r\nsecond")
	for n := range len(body) - len("\r\n") {
		if env, err := soap.Decode(typed(related), []byte(body[:n])); err == nil {
			t.Errorf("took %d attachments from a body that ends %q", len(env.Attachments), body[n-30:n])
		}
	}
}

func TestAttachmentLimit(t *testing.T) {
	// One more than the limit may hold the message's body.
	all := append([]string{rootPart}, slices.Repeat([]string{"\r\n1"}, soap.MaxAttachments+2)...)
	if _, err := soap.Decode(typed(related), []byte(parts(all[:len(all)-1]...))); err != nil {
		t.Error(err)
	}
	_, err := soap.Decode(typed(related), []byte(parts(all...)))
	wantRefusal(t, err, "limit of 1000 attachments")
}

func TestAttachmentsSurviveEncoding(t *testing.T) {
	piece := rapid.SampledFrom([]string{"\r\n", "\n", "\r", "--", "--part-", "\x00\xFF", " ", "a", strings.Repeat("b", 5000)})
	rapid.Check(t, func(t *rapid.T) {
		m := &soap.Message{Version: soap.Version(rapid.IntRange(0, 1).Draw(t, "version")), Body: []byte("<a/>"), XOP: rapid.Bool().Draw(t, "xop")}
		for i := range rapid.IntRange(1, 4).Draw(t, "parts") {
			m.Attachments = append(m.Attachments, soap.Attachment{
				ContentID: fmt.Sprint(i, "@x"), ContentType: "text/plain; charset=x", Headers: []string{"X-Name: 茶"},
				Data: []byte(strings.Join(rapid.SliceOf(piece).Draw(t, "data"), "")),
			})
		}
		contentType, body := m.Encode()
		if _, again := m.Encode(); !bytes.Equal(body, again) {
			t.Fatal("a resend would differ")
		}
		env, err := soap.Decode(typed(contentType), body)
		if err != nil || env.Version != m.Version || !reflect.DeepEqual(env.Attachments, m.Attachments) {
			t.Fatalf("got %q, %v", env.Attachments, err)
		}
	})
}

func TestLargeAttachmentsAreReadWhole(t *testing.T) {
	data := strings.Repeat("0123456\n", 1<<15)
	for _, preamble := range []string{"", data[:100_000] + "\r\n"} {
		body := []byte(preamble + parts(rootPart, "\r\n"+data, "\r\n"+data+"!"))
		env, err := soap.Decode(typed(related), body)
		if err != nil || string(env.Attachments[0].Data) != data || string(env.Attachments[1].Data) != data+"!" {
			t.Fatalf("the attachments differ: %v", err)
		}
		clear(body)
		if string(env.Attachments[1].Data) != data+"!" {
			t.Error("an attachment points into the body that it was read from")
		}
	}
}

func BenchmarkAttachment(b *testing.B) {
	m := &soap.Message{Attachments: []soap.Attachment{{Data: bytes.Repeat([]byte("0123456\n"), 1<<20)}}}
	b.SetBytes(8 << 20)
	b.ReportAllocs()
	for b.Loop() {
		contentType, body := m.Encode()
		if _, err := soap.Decode(typed(contentType), body); err != nil {
			b.Fatal(err)
		}
	}
}
