package wsdl_test

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"wsrgate/soap"
	"wsrgate/wsdl"
)

const shop = "testdata/shop/shop.wsdl"

func name(space, local string) xml.Name { return xml.Name{Space: space, Local: local} }

func shopPorts() []wsdl.Port {
	const types, schema = "urn:shop:types", "http://www.w3.org/2001/XMLSchema"
	order := name(types, "注文")
	parts := []wsdl.Part{{Name: "order", Element: order}}
	return []wsdl.Port{{
		Service: "Shop", Name: "Orders", PortType: name("urn:shop:abstract", "Orders"), Address: "http://inside.example/orders",
		Operations: []wsdl.Operation{
			{
				Name: "place", RequestAction: "urn:place", ResponseAction: "urn:shop:abstract:Orders:placeResponse", Action: "urn:place", Style: wsdl.Document,
				Input: order, Parts: parts, Faults: []wsdl.Fault{{Element: name(types, "SoldOut"), Action: "urn:shop:abstract:Orders:place:Fault:f"}},
			},
			{Name: "note", RequestAction: "urn:note", Action: "urn:note", Style: wsdl.Document, Input: order, Parts: parts, OneWay: true},
		},
	}, {
		Service: "Shop", Name: "Stock", PortType: name("urn:shop:abstract", "Stock"), Address: "http://inside.example/stock", Version: soap.V12,
		Operations: []wsdl.Operation{{
			Name: "count", RequestAction: "urn:shop:abstract:Stock:byPhoto", ResponseAction: "urn:shop:abstract:Stock:countResponse", Style: wsdl.RPC, Encoded: true, Input: name("urn:shop:rpc", "count"),
			Parts:          []wsdl.Part{{Name: "shelf", Type: name(schema, "int")}, {Name: "aisle", Type: name(schema, "string")}},
			ParameterOrder: []string{"aisle", "shelf", "photo"}, Faults: []wsdl.Fault{{Element: xml.Name{Local: "problem"}, Action: "urn:shop:abstract:Stock:count:Fault:f"}},
		}},
	}}
}

func read(t *testing.T, location string) *wsdl.Description {
	t.Helper()
	d, err := wsdl.Read(t.Context(), http.DefaultClient, location)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveText(t *testing.T, contentType, text string) string {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, text)
	})
}

func definitions(content string) string {
	return `<definitions targetNamespace="urn:t" xmlns:t="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/"
		xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/">` + content + `</definitions>`
}

const bareBinding = `<portType name="P"/><binding name="受付" type="t:P"><s:binding/></binding>`

func TestReadFollowsImports(t *testing.T) {
	files := http.StripPrefix("/files/", http.FileServer(http.Dir("testdata")))
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/files/shop/shop.wsdl", http.StatusFound)
			return
		}
		files.ServeHTTP(w, r)
	})
	awkward := filepath.Join(t.TempDir(), "50% #1?")
	if err := os.CopyFS(awkward, os.DirFS("testdata/shop")); err != nil {
		t.Fatal(err)
	}
	for _, location := range []string{shop, awkward + "/shop.wsdl", redirecting + "/?wsdl"} {
		if got := read(t, location).Ports; !reflect.DeepEqual(got, shopPorts()) {
			t.Errorf("%s:\n got %+v\nwant %+v", location, got, shopPorts())
		}
	}
}

func TestLookUps(t *testing.T) {
	d := read(t, shop)
	if _, err := d.Port("Plain"); err == nil || !strings.Contains(err.Error(), `["Orders" "Stock"]`) {
		t.Errorf("a port that is not SOAP: %v", err)
	}
	orders, err := d.Port("")
	if err != nil {
		t.Fatal(err)
	}
	declares := func(o wsdl.Operation, detail xml.Name) bool {
		return o.Declared(&soap.Fault{Detail: []xml.Name{detail}}) != nil
	}
	place, count := orders.Operations[0], d.Ports[1].Operations[0]
	if !declares(place, name("urn:shop:types", "SoldOut")) || declares(place, name("urn:other", "SoldOut")) ||
		!declares(count, name("urn:any", "problem")) {
		t.Error("declared faults are told wrongly")
	}
}

func TestCharsets(t *testing.T) {
	for _, c := range []struct {
		encoding         encoding.Encoding
		header, declared string
	}{
		{unicode.UTF8BOM, "; charset=Shift_JIS", "UTF-8"},
		{unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "", "UTF-16"},
		{japanese.ShiftJIS, "", "Windows-31J"},
		{japanese.EUCJP, "; charset=EUC-JP", "UTF-8"},
	} {
		text, err := c.encoding.NewEncoder().String("<?xml version='1.0' encoding='" + c.declared + "'?>\r\n" + definitions(bareBinding))
		if err != nil {
			t.Fatal(err)
		}
		d := read(t, serveText(t, "text/xml"+c.header, text))
		served, err := d.Rewrite("http://gw.example/s", "wsdl")
		if err != nil || d.Ports[0].Name != "受付" || read(t, serveText(t, "text/xml", string(served))).Ports[0].Name != "受付" {
			t.Errorf("%v: read %+v, served %s (%v)", c, d.Ports, served, err)
		}
	}
}

// A WSDL is not a message, so neither SOAP's ban on a DOCTYPE nor our limit on header elements applies to it.
func TestADescriptionMayHaveADoctypeAndManyElements(t *testing.T) {
	many := "<documentation>" + strings.Repeat("<a/>", soap.MaxTreeSize) + "</documentation>"
	d := read(t, serveText(t, "text/xml", "\n<?xml version='1.0'?><!DOCTYPE definitions []>"+definitions(many+bareBinding)))
	if d.Ports[0].Name != "受付" {
		t.Errorf("read %+v", d.Ports)
	}
}

func TestReadRefuses(t *testing.T) {
	local, err := filepath.Abs(shop)
	if err != nil {
		t.Fatal(err)
	}
	remote := func(text string) string { return serveText(t, "text/xml", text) }
	endless := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, definitions(fmt.Sprintf(`<import location="?%sx"/>`, r.URL.RawQuery)))
	})
	for want, location := range map[string]string{
		"absent.wsdl: no such file":     "testdata/absent.wsdl",
		"is a schema":                   "testdata/shop/types/order.xsd",
		"404 Not Found":                 strings.Replace(serve(t, http.NotFound), "//", "//user:secret@", 1),
		"invalid port":                  "http://user:secret@127.0.0.1:port/",
		"the root is {}html":            remote("<html/>"),
		"no XML element":                remote(""),
		"line 2":                        remote(definitions("<message>")),
		"256 deep":                      remote(definitions(strings.Repeat("<a>", 300) + strings.Repeat("</a>", 300))),
		"invalid UTF-8":                 remote(definitions("\x83\x65")),
		`charset "none"`:                remote(`<?xml version="1.0" encoding="none"?><a/>`),
		"may not import the local file": remote(definitions(`<import location="file://` + local + `"/>`)),
		"only file, http and https":     remote(definitions(`<import location="classpath:a.wsdl"/>`)),
		"limit of 1000 documents":       endless,
		"limit of 32 MiB":               remote(strings.Repeat(" ", wsdl.MaxSize+1)),
		"no SOAP port":                  remote(definitions("")),
		"service S: port P: the binding {urn:t}B is not defined": remote(definitions(`<service name="S"><port name="P" binding="t:B"/></service>`)),
		`prefix of "u:P"`:   remote(definitions(`<binding type="u:P"><s:binding/></binding>`)),
		"no such operation": remote(definitions(`<portType name="P"/><binding type="t:P"><s:binding/><operation name="o"/></binding>`)),
	} {
		_, err := wsdl.Read(t.Context(), http.DefaultClient, location)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %.300v, want %q", err, want)
		}
	}
}
