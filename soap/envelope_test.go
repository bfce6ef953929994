package soap_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/soap"
)

const (
	space11 = "http://schemas.xmlsoap.org/soap/envelope/"
	space12 = "http://www.w3.org/2003/05/soap-envelope"
	bindS   = ` xmlns:s="` + space11 + `"`
	opening = `<s:Envelope` + bindS + `><s:Body>`
)

func envelope(body string) string { return opening + body + `</s:Body></s:Envelope>` }

func typed(contentType string) http.Header { return http.Header{"Content-Type": {contentType}} }

// meaning lists what another parser reads in a document, with prefixes resolved and declarations left out.
func meaning(doc []byte) (events []string, err error) {
	for d := xml.NewDecoder(bytes.NewReader(doc)); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return events, nil
		}
		switch t := token.(type) {
		case nil:
			return nil, err
		case xml.StartElement:
			attrs := slices.DeleteFunc(t.Attr, func(a xml.Attr) bool { return a.Name.Space == "xmlns" || a.Name.Local == "xmlns" })
			events = append(events, fmt.Sprintf("<%s %q %q", t.Name.Local, t.Name.Space, attrs))
		case xml.EndElement:
			events = append(events, ">")
		case xml.CharData:
			events = append(events, fmt.Sprintf("%q", t))
		}
	}
}

// bodyMeaning is the part of an envelope's meaning that is inside its Body.
func bodyMeaning(doc []byte) ([]string, error) {
	events, err := meaning(doc)
	depth, from := 0, 0
	for i, e := range events {
		switch e[0] {
		case '<':
			depth++
			if depth == 2 && strings.HasPrefix(e, "<Body ") {
				from = i + 1
			}
		case '>':
			depth--
			if depth == 1 && from > 0 {
				return events[from:i], nil
			}
		}
	}
	return nil, errors.Join(err, errors.New("no Body"))
}

var payloadCases = []struct{ name, envelope, payload string }{
	{"an empty Body", envelope(" <!-- nothing --> "), ""},
	{"a default namespace", `<Envelope xmlns="` + space12 + `"><Body><a xmlns="">1</a></Body></Envelope>`, `<a xmlns="">1</a>`},
	{"a default namespace that is inherited", `<s:Envelope` + bindS + ` xmlns="urn:d"><s:Body><a/></s:Body></s:Envelope>`, `<a` + bindS + ` xmlns="urn:d"/>`},
	{"a default namespace that is undone", `<s:Envelope` + bindS + ` xmlns="urn:d"><s:Body xmlns=""><a/></s:Body></s:Envelope>`, `<a` + bindS + `/>`},
	{"indentation, CRLF and comments", "<?xml version='1.0' ?>\r\n<!-- c -->\r\n<s:Envelope" + bindS + ">\r\n <s:Header/>\r\n <s:Body>\r\n  <a>\r\n</a>\r\n </s:Body >\r\n</s:Envelope>\r\n",
		"\r\n  <a" + bindS + ">\r\n</a>\r\n "},
	{"a foreign Body", `<s:Envelope` + bindS + `><s:Header><Body xmlns="urn:f"><x/></Body></s:Header><s:Body><Body xmlns:s="urn:f"><s:Body/></Body></s:Body></s:Envelope>`,
		`<Body xmlns:s="urn:f"><s:Body/></Body>`},
	{"Japanese names", envelope(`<注文１ ﾌﾘｶﾞﾅ="ｱ"><品目・名>茶</品目・名></注文１>`), `<注文１` + bindS + ` ﾌﾘｶﾞﾅ="ｱ"><品目・名>茶</品目・名></注文１>`},
	{"a prefix used only in a value", `<s:Envelope` + bindS + ` xmlns:t='urn:t'><s:Body><a type="t:T"/></s:Body></s:Envelope>`, `<a` + bindS + ` xmlns:t='urn:t' type="t:T"/>`},
	{"a prefix declared again", `<s:Envelope xmlns:t="urn:outer"` + bindS + `><s:Body xmlns:t="urn:inner"><t:a/></s:Body></s:Envelope>`, `<t:a` + bindS + ` xmlns:t="urn:inner"/>`},
	{"CDATA and references", envelope(`<a b="1&#10;2 > '">x&#13;<![CDATA[<&]]]]>&#x1F600;<?pi a?b>c?></a>`), `<a` + bindS + ` b="1&#10;2 > '">x&#13;<![CDATA[<&]]]]>&#x1F600;<?pi a?b>c?></a>`},
	{"comments that start with > or ->", envelope(`<a><!--> x --><!---> y --><!----></a>`), `<a` + bindS + `><!--> x --><!---> y --><!----></a>`},
	{"several elements", envelope(`<a/><!-- c --><b/>`), `<a` + bindS + `/><!-- c --><b` + bindS + `/>`},
}

func TestPayloadStandsAloneAndIsOtherwiseUnchanged(t *testing.T) {
	for _, c := range payloadCases {
		if env, err := soap.Parse([]byte(c.envelope)); err != nil || string(env.Payload) != c.payload {
			t.Errorf("%s: got %q, %v\nwant %q", c.name, env.Payload, err, c.payload)
		}
	}
}

// Each body's mistake is at its first "§".
var malformedBodies = []struct{ body, reason string }{
	{`<a x="1" §x="2"/>`, "repeated"},
	{`<a xmlns:p="u" xmlns:q="u" p:x="1" §q:x="2"/>`, "repeated"},
	{`<§p:a/>`, `"p" is not declared`},
	{`<a §p:x="1"/>`, `"p" is not declared`},
	{`<a xmlns:p="u"/><§p:b/>`, `"p" is not declared`},
	{`<a §xmlns:p=""/>`, "empty namespace"},
	{`<a §xmlns:xml="u"/>`, "reserved"},
	{`<a>§</b>`, "does not close <a>"},
	{`<a>R§&D</a>`, "&amp;"},
	{`<a>§&nbsp;</a>`, "not a reference"},
	{`<a>§&#0;</a>`, "not a reference"},
	{`<a>§]]></a>`, "]]&gt;"},
	{`<a>1 <§ 2</a>`, "&lt;"},
	{`<a x="§<"/>`, "&lt;"},
	{`<a §x=1/>`, `name="value"`},
	{`<a x="1"§y="2"/>`, "a space"},
	{`<a>§<!-- a -- b --></a>`, "comment"},
	{`<a>§<![CDATA[x</a>`, "never closed"},
	{"<a>§\x01</a>", "U+0001"},
	{"<a>茶§\xE9</a>", "0xE9 is not UTF-8"},
	{`§text`, "directly in the Body"},
}

func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	fault, ok := errors.AsType[*soap.Fault](err)
	if !ok || fault.Code != soap.Client || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(fault.Reason, p) }) {
		t.Errorf("got %v, want a Client fault with %q", err, parts)
	}
}

func TestMalformedXMLIsRefusedWithItsPosition(t *testing.T) {
	cases := []struct{ body, reason string }{
		{envelope("") + "§<a/>", "second root"},
		{envelope("") + "\n\n  §tail", "after the root"},
		{"§<!DOCTYPE a [<!ENTITY e 'x'>]>" + envelope("<a>&e;</a>"), "DOCTYPE"},
		{"§hello", "not an XML document"},
		{"§", "empty"},
		{"\n§<?xml version='1.0'?>" + envelope(""), "very first"},
		{opening + "<a>§", "ends inside <a>"},
		{"§<html/>", "not a SOAP"},
		{`<s:Envelope` + bindS + `>§<Body/></s:Envelope>`, "expected the SOAP Body"},
		{`<s:Envelope` + bindS + `><s:Body/>§<s:Header/></s:Envelope>`, "after the Body"},
	}
	for _, c := range malformedBodies {
		cases = append(cases, c)
		cases[len(cases)-1].body = envelope("\n" + c.body)
	}
	for _, c := range cases {
		before, after, _ := strings.Cut(c.body, "§")
		lines := strings.Split(before, "\n")
		_, err := soap.Parse([]byte(before + after))
		wantRefusal(t, err, c.reason, fmt.Sprintf("line %d, column %d:", len(lines), len([]rune(lines[len(lines)-1]))+1))
	}
}

func TestEnvelopeOfAnotherNamespaceIsAVersionMismatch(t *testing.T) {
	_, err := soap.Parse([]byte(`<Envelope xmlns="urn:other"><Body/></Envelope>`))
	if fault, ok := errors.AsType[*soap.Fault](err); !ok || fault.Code != soap.VersionMismatch {
		t.Errorf("got %#v", err)
	}
}

func TestLimitsAreExactAndNamed(t *testing.T) {
	attributes := func(n int) (list string) {
		for i := range n {
			list += fmt.Sprintf(` a%d=""`, i)
		}
		return list
	}
	for limit, build := range map[int]func(n int) string{
		soap.MaxDepth:      func(n int) string { return envelope(strings.Repeat("<a>", n-2) + strings.Repeat("</a>", n-2)) },
		soap.MaxAttributes: func(n int) string { return envelope("<a" + attributes(n) + "/>") },
		soap.MaxTreeSize: func(n int) string {
			return `<s:Envelope` + bindS + `><s:Header><h>` + strings.Repeat("<a/>", n-1) + `</h></s:Header><s:Body/></s:Envelope>`
		},
	} {
		if _, err := soap.Parse([]byte(build(limit))); err != nil {
			t.Errorf("at the limit of %d: %v", limit, err)
		}
		_, err := soap.Parse([]byte(build(limit + 1)))
		wantRefusal(t, err, fmt.Sprint("limit of ", limit))
	}
	_, err := soap.Parse([]byte(`<s:Envelope` + bindS + ` xmlns:n="` + strings.Repeat("n", 1<<20) + `"><s:Body>` + strings.Repeat("<a/>", 100) + `</s:Body></s:Envelope>`))
	wantRefusal(t, err, "limit of 64 MiB")
}

func TestHeaderBlocks(t *testing.T) {
	const block = `<h:a s:mustUnderstand="1" k="x&#10;y` + "\t" + `z"> t&#13;<![CDATA[&]]><h:b>h:name</h:b></h:a>`
	env, err := soap.Parse([]byte(`<s:Envelope` + bindS + `><s:Header xmlns:h="urn:h"><a/>` + block + `</s:Header><s:Body/></s:Envelope>`))
	if err != nil {
		t.Fatal(err)
	}
	h := env.Header("urn:h", "a")
	if b := h.Child("urn:h", "b"); h.Attr("k") != "x\ny z" || h.Text() != " t\r&" || b.Resolve(b.Text()) != (xml.Name{Space: "urn:h", Local: "name"}) {
		t.Errorf("read %q, %q and %q", h.Attr("k"), h.Text(), b.Resolve(b.Text()))
	}
	if want := "<h:a" + bindS + ` xmlns:h="urn:h"` + block[4:]; string(env.Block(h)) != want {
		t.Errorf("got %s, want %s", env.Block(h), want)
	}
	moved, err := soap.ParseElement(soap.Retarget(env.Block(h), soap.V12))
	if err != nil || soap.MustUnderstand(h, soap.V12) || !soap.MustUnderstand(moved, soap.V12) {
		t.Errorf("mustUnderstand did not follow the block to SOAP 1.2: %v", err)
	}
}

func TestUnwrap(t *testing.T) {
	env, err := soap.Parse([]byte(envelope(`<w:submit xmlns:w="urn:w" xmlns:o="urn:o"><o:a/></w:submit>`)))
	if err = errors.Join(err, env.Unwrap()); err != nil || string(env.Payload) != `<o:a`+bindS+` xmlns:w="urn:w" xmlns:o="urn:o"/>` {
		t.Errorf("got %s, %v", env.Payload, err)
	}
}

// generatedElement draws a well-formed element in which the prefixes p and q may be used.
func generatedElement(t *rapid.T, depth int) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "piece") }
	name := pick("", "p:", "q:") + pick("a", "Body", "b.c-d", "_1", "注文", "é")
	tag := "<" + name + pick("", "", ` xmlns="urn:d"`, ` xmlns=''`) + pick("", "", ` xmlns:p="urn:p2"`, "\n xmlns:q = 'urn:q&amp;2'") +
		pick("", ` x="1"`, ` p:x='a"b>'`) + pick("", ` q:y="&lt;&#10;/>"`, ` xml:lang="ja"`) + pick("", " ", "\r\n")
	if depth == 0 || rapid.Bool().Draw(t, "empty") {
		return tag + "/>"
	}
	tag += ">"
	for range rapid.IntRange(0, 4).Draw(t, "children") {
		tag += pick("", "text", " \r\n\t", "茶😀", "&amp;&#13;&#x41;&apos;", "] ]>", "<![CDATA[<a>]]]>", "<![CDATA[]]>", "<!-- - <a> -->", "<!---->", "<?pi ?a>?>", "<?pi?>")
		if rapid.Bool().Draw(t, "element") {
			tag += generatedElement(t, depth-1)
		}
	}
	return tag + "</" + name + pick("", " ") + ">"
}

func generatedEnvelope(t *rapid.T) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "piece") }
	return pick("", `<?xml version="1.0" encoding="UTF-8"?>`, "<?xml version='1.0' standalone='yes' ?>\n<!-- c -->") +
		`<s:Envelope xmlns:s="` + pick(space11, space12) + `" xmlns:p="urn:p" xmlns:q="urn:q"` + pick("", ` xmlns="urn:e"`) + ">" +
		pick("", "<s:Header>"+generatedElement(t, 1)+"</s:Header>") + "<s:Body" + pick("", ` xmlns:p="urn:b"`, ` xmlns=""`) + ">" +
		generatedElement(t, 3) + pick("", "\n"+generatedElement(t, 1)) + "</s:Body></s:Envelope>" + pick("", "\n<?pi?>")
}

func TestPayloadMeansWhatTheBodyMeant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := []byte(generatedEnvelope(t))
		env, err := soap.Parse(doc)
		if err != nil {
			t.Fatalf("%v in %s", err, doc)
		}
		want, errWant := bodyMeaning(doc)
		if got, err := meaning(env.Payload); err != nil || errWant != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v\nwant %q, %v", got, err, want, errWant)
		}
	})
}

func TestEveryCutOffEnvelopeIsRefused(t *testing.T) {
	for _, c := range payloadCases {
		for n := range len(strings.TrimSpace(c.envelope)) {
			if _, err := soap.Parse([]byte(c.envelope[:n])); err == nil {
				t.Errorf("took %q", c.envelope[:n])
			}
		}
	}
}

func TestEscapedTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune("<>&\"']\r\n\t")))).Draw(t, "text")
		doc := append(soap.Escape(append(soap.AppendAttr([]byte("<a"), "b", text), '>'), text), "</a>"...)
		if e, err := soap.ParseElement(doc); err != nil || soap.CanHold(text) && (e.Text() != text || e.Attr("b") != text) {
			t.Fatalf("%s: %v", doc, err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	const line = `<o:line sku="A-1001" unit="piece"><o:name>Green tea</o:name><o:count>12</o:count></o:line>`
	for _, size := range []int{1700, 66_000, 4_000_000} {
		doc := []byte(envelope(`<o:order xmlns:o="urn:o">` + strings.Repeat(line, size/len(line)) + `</o:order>`))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(len(doc)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := soap.Parse(doc); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
