package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/soap"
	"wsrgate/soap/wss"
)

func numberedFiles(t *testing.T, n int) (dir string, texts []string) {
	files := map[string]string{".hidden": "<", ".git/config": "<"}
	for i := range n {
		texts = append(texts, fmt.Sprintf("<n>%d</n>", i))
		files[fmt.Sprintf("%d/%03d.xml", i/100, i)] = texts[i]
	}
	return folderOf(t, files), texts
}

func (sh *shell) holds(queue string, want []string) {
	sh.Helper()
	var got []string
	for _, m := range rig.Must(sh.Browse(queue, ""))(sh) {
		got = append(got, m.Text+string(m.Bytes))
	}
	if !slices.Equal(got, want) {
		sh.Errorf("%s holds %q, want %q", queue, got, want)
	}
}

// forgetful passes every request on, and loses the answers to some of the first posts.
func forgetful(t *testing.T, target string) string {
	var posts atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(target))(t))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = ""
		if r.Method == http.MethodPost && slices.Contains([]int32{1, 3, 12}, posts.Add(1)) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSendDeliversOnceAndInOrderThoughAnswersAreLost(t *testing.T) {
	sh := newShell(t, "", "queues: {api: {}, wsr: {}}")
	dir, texts := numberedFiles(t, 210)
	(&shell{T: t, Gateway: &gatewaytest.Gateway{Client: rig.Client{URL: forgetful(t, sh.URL)}}}).prints("Sent 210 messages", "send", "api", dir)
	sh.holds("api", texts)
	sh.prints(`"sent": 210`, "send", forgetful(t, sh.URL)+rig.ReceiverPath("wsr"), dir, "--ordered", "--soap", "1.2", "--json")
	sh.holds("wsr", texts)
	sh.prints("wsr 0-209 -", "groups")
}

func TestSendNamesTheFilesThatWereNotAccepted(t *testing.T) {
	sh := newShell(t, "", "queues: {api: {capacity: 3}, wsr: {capacity: 3}}")
	dir, texts := numberedFiles(t, 5)
	for queue, to := range map[string]string{"api": "api", "wsr": sh.URL + rig.ReceiverPath("wsr")} {
		paths := []string{"000.xml", "001.xml", "002.xml", "003.xml"}
		for i := range paths {
			paths[i] = filepath.Join(dir, "0", paths[i])
		}
		sh.prints("ID:|#0", "send", to, paths[0])
		sh.prints("ID:|#0", "send", to, paths[1])
		out := sh.fails("is full", "send", to, paths[2], paths[3], "--timeout", "1s")
		// Unordered, either of the two may be the one that fits.
		if !strings.Contains(out, "Sent 1 of 2") || strings.Count(out, ".xml") != 1 {
			t.Errorf("%s: %s", queue, out)
		}
		rig.Check(t, sh.AwaitDepth(queue, 3))
	}
	sh.holds("api", texts[:3])
}

func TestSendReadsFilesAsPeopleSaveThem(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {}}")
	files := map[string]string{
		"1.xml": "\uFEFF<?xml version=\"1.0\"?><a>四</a>",
		"2.xml": "<?xml version=\"1.0\" encoding=\"Shift_JIS\"?><a>\x8e\x6c</a>",
		"3.xml": "\xff\xfe<\x00a\x00>\x00\xdb\x56<\x00/\x00a\x00>\x00",
		"4.xml": `<?xml version="1.0"?>` + "\r\n" + `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body><a xmlns="">四</a></Body></Envelope>` + "\r\n",
		"5.pdf": "%PDF\x00\xff",
	}
	want := []string{"<a>四</a>", "<a>四</a>", "<a>四</a>", `<a xmlns="">四</a>`, files["5.pdf"]}
	dir := folderOf(t, files)
	sh.prints("Sent 5", "send", "q", dir)
	sh.prints("Sent 5", "send", sh.URL+rig.ReceiverPath("q"), dir, "--ordered")
	sh.prints("ID:", "send", "q", filepath.Join(dir, "2.xml"), "--bytes")

	files["6.xml"] = "<a>"
	sh.fails("6.xml: it is not well-formed XML", "send", "q", folderOf(t, files))
	sh.fails("no file", "send", "q", t.TempDir())
	sh.holds("q", slices.Concat(want, want, []string{files["2.xml"]}))
}

func TestSendRefusesASignedOrEncryptedEnvelope(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {}}")
	secured := func(content string) string {
		return string(soap.Build(soap.V11, []byte(`<Security xmlns="`+wss.Namespace+`">`+content+`</Security>`), []byte("<a/>")))
	}
	for _, to := range []string{"q", sh.URL + rig.ReceiverPath("q")} {
		sh.stdin = secured(`<Signature xmlns="http://www.w3.org/2000/09/xmldsig#"/>`)
		sh.fails("Signature", "send", to, "-")
		sh.stdin = secured(`<EncryptedKey xmlns="http://www.w3.org/2001/04/xmlenc#"/>`)
		sh.fails("EncryptedKey", "send", to, "-")
	}
	sh.holds("q", nil)
	sh.stdin = secured(`<UsernameToken/><Timestamp xmlns="` + wss.UtilityNamespace + `"><Expires>2020-01-01T00:00:00Z</Expires></Timestamp>`)
	sh.prints("ID:", "send", "q", "-")
}
