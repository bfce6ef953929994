package wsdl_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"wsrgate/soap"
	"wsrgate/wsdl"
)

// A memory is an HTTP transport that opens no connection.
type memory func(*http.Request) ([]byte, error)

func (m memory) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := m(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body)), Request: r}, nil
}

const public = "https://gw.example:8443/services/a&b"

func (m memory) read(t *testing.T) (*wsdl.Description, error) {
	return wsdl.Read(t.Context(), &http.Client{Transport: m}, public+"?wsdl")
}

// reread checks that the served documents say what d does, at our address alone.
func reread(t *testing.T, d *wsdl.Description) (queries []string, text string) {
	t.Helper()
	again, err := memory(func(r *http.Request) ([]byte, error) {
		if !strings.HasPrefix(r.URL.String(), public+"?") || !wsdl.Requested(r.URL.RawQuery) {
			t.Errorf("a client is sent to %s", r.URL)
		}
		document, err := d.Rewrite(public, r.URL.RawQuery)
		queries, text = append(queries, r.URL.RawQuery), text+string(document)
		return document, err
	}).read(t)
	if err != nil {
		t.Fatal(err)
	}
	want := slices.Clone(d.Ports)
	for i := range min(len(want), len(again.Ports)) {
		if want[i].Address != "" || again.Ports[i].Address != "" {
			want[i].Address = public
		}
	}
	if !reflect.DeepEqual(again.Ports, want) {
		t.Errorf("got %+v\nwant %+v", again.Ports, want)
	}
	return queries, text
}

func TestRewrite(t *testing.T) {
	d := read(t, shop)
	queries, text := reread(t, d)
	if want := []string{"wsdl", "wsdl=1", "xsd=2", "xsd=3"}; !slices.Equal(queries, want) {
		t.Errorf("a client fetched %q, want %q", queries, want)
	}
	if strings.Contains(text, "inside.example") || !strings.Contains(text, `default="a&#xA;b &amp; &lt;c"`) {
		t.Errorf("an address is left, or a value changed:\n%s", text)
	}
	for query, want := range map[string]error{"WSDL": nil, "wsdl=": nil, "xsd=1": wsdl.ErrNoDocument, "xsd=../a": wsdl.ErrNoDocument} {
		if _, err := d.Rewrite(public, query); !errors.Is(err, want) {
			t.Errorf("?%s: got %v, want %v", query, err, want)
		}
	}
}

func TestOwnDescriptions(t *testing.T) {
	for _, c := range []struct {
		generate func(string) ([]byte, error)
		want     []string
	}{
		{wsdl.Receiver, []string{"submit(submit)", "poll(poll)"}},
		{wsdl.Queues, []string{"send(send)", "receive(receive)", "acknowledge(acknowledge)", "release(release)", "browse(browse)"}},
	} {
		fetched := 0
		d, err := memory(func(*http.Request) ([]byte, error) { fetched++; return c.generate(public) }).read(t)
		if err != nil {
			t.Fatal(err)
		}
		if fetched != 1 || len(d.Ports) != 2 || d.Ports[0].Version != soap.V11 || d.Ports[1].Version != soap.V12 {
			t.Fatalf("%d documents, ports %+v", fetched, d.Ports)
		}
		for _, port := range d.Ports {
			var got []string
			for _, o := range port.Operations {
				got = append(got, o.Name+"("+o.Input.Local+")")
			}
			if port.Address != public || !slices.Equal(got, c.want) {
				t.Errorf("%s at %s has %q, want %q", port.Name, port.Address, got, c.want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	root, err1 := os.ReadFile(shop)
	imported, err2 := os.ReadFile("testdata/shop/parts/abstract.wsdl")
	if err := errors.Join(err1, err2); err != nil {
		f.Fatal(err)
	}
	f.Add(root, imported)
	f.Add([]byte(definitions(bareBinding)), []byte{})
	f.Fuzz(func(t *testing.T, root, imported []byte) {
		documents := [][]byte{root, imported, []byte(`<schema xmlns="http://www.w3.org/2001/XMLSchema"/>`)}
		fetched := -1
		d, err := memory(func(*http.Request) ([]byte, error) { fetched++; return documents[min(fetched, 2)], nil }).read(t)
		if err == nil {
			reread(t, d)
		}
	})
}

func TestPolicyIsOnEveryBindingWhenAskedFor(t *testing.T) {
	shop := read(t, shop)
	for name, serve := range map[string]func(query string) ([]byte, error){
		"a service's": func(query string) ([]byte, error) { return shop.Rewrite(public, query) },
		"a queue's":   func(query string) ([]byte, error) { return wsdl.ReceiverFor(public, query) },
	} {
		for query, reliable := range map[string]bool{"wsdl": false, "wsdl&ws-rm": true, "WS-RM=&wsdl": true} {
			text := ""
			d, err := wsdl.Read(t.Context(), &http.Client{Transport: memory(func(r *http.Request) ([]byte, error) {
				document, err := serve(r.URL.RawQuery)
				text += string(document)
				return document, err
			})}, public+"?"+query)
			if err != nil || !wsdl.Requested(query) {
				t.Fatalf("%s ?%s: %v", name, query, err)
			}
			if n := strings.Count(text, "PolicyReference "); reliable != (n == len(d.Ports)) || reliable != strings.Contains(text, "RMAssertion") {
				t.Errorf("%s ?%s has %d references to the policy for %d ports", name, query, n, len(d.Ports))
			}
		}
	}
}
