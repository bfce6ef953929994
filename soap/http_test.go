package soap_test

import (
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"wsrgate/soap"
)

func TestCharsetsGiveTheSameText(t *testing.T) {
	for _, c := range []struct {
		encoding               encoding.Encoding
		header, declared, text string
	}{
		{unicode.UTF8BOM, "Shift_JIS", "EUC-JP", "四次元"},
		{unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "utf-8", "UTF-16", "四次元😀\uFFFD"},
		{unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "", "", "四次元😀"},
		{unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "UTF-16LE", "", "四次元"},
		{japanese.ShiftJIS, "Shift_JIS", "UTF-8", "表ｿ"},
		{japanese.ShiftJIS, "", "Shift_JIS", "表ｿ"},
		{japanese.ShiftJIS, `"Windows-31J"`, "", "①髙"},
		{japanese.ShiftJIS, "", "MS932", "①髙"},
		{japanese.EUCJP, "euc-jp", "", "四次元"},
		{japanese.EUCJP, "", "EUC-JP", "四次元"},
		{charmap.ISO8859_1, "ISO-8859-1", "", "café\u0080"},
		{charmap.ISO8859_1, "", "iso-8859-1", "café"},
	} {
		doc, contentType := envelope("<a>"+c.text+"</a>"), "text/xml"
		if c.declared != "" {
			doc = `<?xml version="1.0" encoding="` + c.declared + `"?>` + doc
		}
		if c.header != "" {
			contentType += ";Charset=" + c.header
		}
		body, err := c.encoding.NewEncoder().Bytes([]byte(doc))
		if err != nil {
			t.Fatal(err)
		}
		if env, err := soap.Decode(typed(contentType), body); err != nil || string(env.Content) != "<a>"+c.text+"</a>" {
			t.Errorf("%v: got %q, %v", c, env.Content, err)
		}
	}
}

func TestBytesOutsideTheCharsetAreRefused(t *testing.T) {
	for charset, text := range map[string]string{"Shift_JIS": "\x85\x40", "EUC-JP": "\xA1", "us-ascii": "\xE9", "windows-1252": "\x81"} {
		_, err := soap.Decode(typed("text/xml; charset="+charset), []byte(envelope("\n<a>"+text+"</a>")))
		wantRefusal(t, err, "line 2, column 4", charset)
	}
	_, err := soap.Decode(typed("text/xml; charset=klingon"), []byte(envelope("")))
	wantRefusal(t, err, `"klingon" is not supported`)
	_, err = soap.ToUTF8([]byte("\xFF\xFEa\x00\x00\xD8b\x00"), "")
	wantRefusal(t, err, "column 2")
}

func TestActionIsReadHoweverItIsSpelt(t *testing.T) {
	for _, c := range []struct {
		version                   soap.Version
		contentType, header, want string
	}{
		{soap.V11, "text/xml", `"urn:op"`, "urn:op"},
		{soap.V11, "text/xml", `urn:op`, "urn:op"},
		{soap.V11, "text/xml", `""`, ""},
		{soap.V11, "application/x-www-form-urlencoded", "", ""},
		{soap.V12, "application/soap+xml;action=urn:op;charset=UTF-8", "", "urn:op"},
		{soap.V12, `Application/SOAP+XML; charset=utf-8; ACTION="urn:a;b=\"c\""`, "", `urn:a;b="c"`},
		{soap.V12, "text/xml", `"urn:op"`, "urn:op"},
	} {
		header := typed(c.contentType)
		header.Set("SOAPAction", c.header)
		if env, err := soap.Decode(header, soap.Build(c.version, nil, nil)); err != nil || env.Action != c.want || env.Version != c.version {
			t.Errorf("%v: got %q in SOAP %s, %v", c, env.Action, env.Version, err)
		}
	}
}

func TestPostSendsTheActionAsEachVersionWants(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Content-Type")+"|"+r.Header.Get("SOAPAction")+"|"+strings.Join(r.TransferEncoding, ""))
	}))
	defer echo.Close()
	endpoint := soap.NewEndpoint(echo.URL, nil, 1, nil)
	defer endpoint.Close()
	for version, want := range map[soap.Version]string{
		soap.V11: `text/xml; charset=utf-8|"urn:op"|`,
		soap.V12: `application/soap+xml; charset=utf-8; action="urn:op"||`,
	} {
		if answer, err := endpoint.Post(t.Context(), &soap.Message{Version: version, Action: "urn:op"}, nil); err != nil || string(answer.Body) != want {
			t.Errorf("got %v, %v; want %s", answer, err, want)
		}
	}
}

func TestFaultsReadBack(t *testing.T) {
	for _, v := range []soap.Version{soap.V11, soap.V12} {
		for _, want := range []soap.Fault{
			{Code: soap.Client, Reason: "a < b & \"c\""},
			{Code: soap.NotUnderstood, Reason: "茶"},
			{Code: soap.Server, Subcode: xml.Name{Space: "urn:o", Local: "SoldOut"}, Reason: "none left", Detail: []xml.Name{{Space: "urn:o", Local: "why"}}},
		} {
			sent := want
			if want.Detail != nil {
				sent.DetailXML = []byte(`<why xmlns="urn:o"/>`)
			}
			if env, err := soap.Parse(soap.Build(v, nil, sent.XML(v))); err != nil || !reflect.DeepEqual(env.Fault, &want) {
				t.Errorf("SOAP %s: got %#v, %v; want %#v", v, env.Fault, err, want)
			}
		}
	}
}

func TestReadAllKeepsToItsLimit(t *testing.T) {
	for _, c := range []struct {
		length, limit int64
		want          error
	}{{5, 5, nil}, {-1, 5, nil}, {5, 4, soap.ErrTooLarge}, {-1, 4, soap.ErrTooLarge}, {6, 9, io.ErrUnexpectedEOF}} {
		if body, err := soap.ReadAll(strings.NewReader("12345"), c.length, c.limit); !errors.Is(err, c.want) || err == nil && string(body) != "12345" {
			t.Errorf("%v: got %q, %v", c, body, err)
		}
	}
}

func TestEachLabelIsReadAsJavaReadsIt(t *testing.T) {
	const inShiftJIS, byJIS = "\x81\x60\x81\x7C\x81\x91\x81\x92\x81\xCA\x81\x61\x81\x5C", "〜−¢£¬‖—"
	for _, c := range [][3]string{
		{"Shift_JIS", inShiftJIS, byJIS},
		{"x-sjis", inShiftJIS, byJIS},
		{"MS932", inShiftJIS, "～－￠￡￢∥―"},
		{"EUC_JP", "\xA1\xC1\xA1\xDD\xA1\xF1\xA1\xF2\xA2\xCC\xA1\xC2\xA1\xBD", byJIS},
		{"ISO-2022-JP", "\x1B$B!A!]!q!r\"L!B!=\x1B(B", byJIS},
		{"EUC-JP", "\x8F\xB0\xA1\x8E\xB1", "丂ｱ"},
		{"Windows-31J", "\xF0\x40\xF9\xFC", "\uE000\uE757"},
		{"Shift_JIS", "\x87\x40\xFB\xFC\xF0\x40\\~", "①髙\uE000\\~"},
		{"GB2312", "\xB2\xE8", "茶"},
		{"ks_c_5601-1987", "\xC2\xF7", "차"},
		{"TIS-620", "\xA1", "ก"},
		{"Cp1251", "\xF7", "ч"},
		{"ISO8859_1", "\x80\xE9", "\u0080é"},
		{"IBM437", "\x82", "é"},
		{"UTF8", "茶", "茶"},
	} {
		if got, err := soap.ToUTF8([]byte(c[1]), c[0]); err != nil || string(got) != c[2] {
			t.Errorf("%s: got %q, %v; want %q", c[0], got, err, c[2])
		}
	}
}

func TestEncodingStyleIsKeptFromTheEnvelopeAndTheBody(t *testing.T) {
	const style = ` e:encodingStyle="urn:outer"`
	for _, c := range []struct{ envelope, body, own, want string }{
		{style, "", "", "urn:outer"},
		{"", style, "", "urn:outer"},
		{style, ` e:encodingStyle="urn:inner"`, "", "urn:inner"},
		{style, ` e:encodingStyle=""`, "", ""},
		{style, "", ` e:encodingStyle="urn:own"`, "urn:own"},
		{style, "", ` xmlns:e="urn:other" xmlns:env="urn:other"`, "urn:outer"},
	} {
		space := soap.V11.Namespace()
		env, err := soap.Parse([]byte(`<e:Envelope xmlns:e="` + space + `"` + c.envelope + "><e:Body" + c.body + "><call" + c.own +
			"/><multiRef" + c.own + ">1</multiRef></e:Body></e:Envelope>"))
		if err != nil {
			t.Fatal(err)
		}
		elements, err := soap.ParseElements(env.Payload)
		if err != nil || len(elements) != 2 || elements[0].AttrIn(space, "encodingStyle") != c.want || elements[1].AttrIn(space, "encodingStyle") != c.want {
			t.Errorf("%v: got %s, %v", c, env.Payload, err)
		}
	}
}
