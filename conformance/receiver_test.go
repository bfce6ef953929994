package conformance

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/beevik/etree"

	"wsrgate/conformance/wire"
)

func run(t *testing.T, o Options) Report {
	t.Helper()
	report, err := Run(t.Context(), o)
	if err != nil {
		t.Error(err)
	}
	return report
}

// only selects the cases with these space-separated IDs.
func only(ids string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.ReplaceAll(ids, " ", "|") + ")$")
}

// expect requires a status of the cases with these space-separated IDs, or of all if there are none.
func expect(t *testing.T, report Report, status Status, ids string) {
	t.Helper()
	found := 0
	for _, r := range report {
		if ids != "" && !only(ids).MatchString(r.ID) {
			continue
		}
		found++
		if r.Status != status {
			t.Errorf("%s: %s, want %s\n%s", r.ID, r.Status, status, r.detail())
		}
	}
	if found == 0 || ids != "" && found != len(strings.Fields(ids)) {
		t.Errorf("%d cases ran of %q", found, ids)
	}
}

// expectOnly requires that the cases of these protocols pass, and that all others are declined.
func expectOnly(t *testing.T, report Report, protocols ...wire.RM) {
	t.Helper()
	isSpoken := func(r Result) bool { return slices.Contains(protocols, r.rm) }
	expect(t, slices.DeleteFunc(slices.Clone(report), isSpoken), Declined, "")
	expect(t, slices.DeleteFunc(slices.Clone(report), func(r Result) bool { return !isSpoken(r) }), Passed, "")
}

// together runs subtests all at once. They mostly wait, so t.Parallel's limit of one a core would only slow them.
func together[T any](t *testing.T, tests map[string]T, test func(t *testing.T, name string, tc T)) {
	var wg sync.WaitGroup
	for name, tc := range tests {
		wg.Go(func() { t.Run(name, func(t *testing.T) { test(t, name, tc) }) })
	}
	wg.Wait()
}

func TestSoundReceiverPassesTwice(t *testing.T) {
	t.Parallel()
	o := startReference(t, sound)
	expectOnly(t, run(t, o), "")
	o.Filter = regexp.MustCompile("^(ack|duplicate)/")
	expect(t, run(t, o), Passed, "")
}

func TestBrokenReceiversFail(t *testing.T) {
	t.Parallel()
	// The first list must fail by what comes over HTTP alone, the second once the API shows the queue.
	together(t, map[string][2]string{
		string(acksHeld):           {"order/reordered order/gap callback/held"},
		string(acksBeforeDelivery): {"", "ack/after-delivery"},
		string(deliversDuplicates): {"", "duplicate/delivered-once duplicate/at-once callback/duplicate"},
		string(comparesPayloads):   {"", "duplicate/equal-payloads"},
		string(skipsGaps):          {"order/reordered order/gap poll/held"},
		string(neverAcksAgain):     {"duplicate/acked-again group/complete"},
		string(acksOverGaps):       {"ack/numbered"},
		string(ignoresExpiry):      {"expiry/on-arrival expiry/while-held syntax/times group/held-expires"},
		string(ignoresLast):        {"group/complete syntax/last-spellings"},
		string(ignoresTimers):      {"group/expired group/idle"},
		string(neverAborts):        {"group/aborted group/held-expires"},
		string(onlySOAP11):         {"syntax/soap12 callback/soap12 poll/soap12 fault/soap12"},
		string(unboundPrefix):      {"syntax/valid-replies"},
		string(childlessResponse):  {"poll/nothing-to-report"},
		string(wrongFault):         {"fault/bad-expiry fault/bad-last fault/bad-number fault/unknown-pattern"},
		string(noCallbacks):        {"callback/every-ack poll/asynchronous"},
	}, func(t *testing.T, name string, tc [2]string) {
		o := startReference(t, defect(name))
		if defect(name) == noCallbacks {
			o.Timeout = 3 * time.Second
		}
		if tc[0] != "" {
			o.API = ""
		}
		o.Filter = only(tc[0] + tc[1] + " ack/singleton")
		report := run(t, o)
		expect(t, report, Failed, tc[0]+tc[1])
		expect(t, report, Passed, "ack/singleton")
	})
}

func TestServerThatAgreesToEverythingPassesNothing(t *testing.T) {
	t.Parallel()
	together(t, map[string]string{"no body": "", "page": "<html>OK</html>", "envelope": wire.SOAP11.Envelope("", "")}, func(t *testing.T, _, body string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		defer server.Close()
		report := run(t, Options{URL: server.URL, Span: 900 * time.Millisecond, Timeout: 3 * time.Second})
		expect(t, report, Failed, "ack/singleton callback/no-envelope poll/synchronous order/gap fault/no-expiry wsrm/create wsrm/unknown wsrm2005/ack")
		for _, r := range report {
			if r.Status == Passed || r.Status == Declined {
				t.Errorf("%s %s", r.ID, r.Status)
			}
		}
	})
}

func TestDecliningIsNotFailing(t *testing.T) {
	t.Parallel()
	o := startReference(t, responseOnly)
	o.API, o.Filter = "", regexp.MustCompile("^(ack|callback|poll)/")
	report := run(t, o)
	expect(t, report, Declined, "callback/no-envelope callback/fault poll/synchronous poll/bad-range")
	expect(t, report, Skipped, "ack/after-delivery ack/no-header")
	if err := report.Err(); err != nil {
		t.Error(err)
	}
	o.Filter = regexp.MustCompile("^callback/")
	if run(t, o).Err() == nil {
		t.Error("a run in which nothing passed counts as a success")
	}
}

func TestReports(t *testing.T) {
	o := startReference(t, neverAcksAgain)
	o.API, o.Filter = "", only("ack/singleton ack/after-delivery duplicate/acked-again")
	report := run(t, o)
	report[2].Exchange += "\x1b[2J]]>"

	var text, junit bytes.Buffer
	if err := report.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"passed   ack/singleton: ", "[ebMS; rule 43, 44]", "expected: an Ack for singleton mid:", "observed: HTTP 200, no body",
		"--> POST " + o.URL, "<rm:AckRequested/>", "<-- 200 OK", "3 cases: 1 passed, 1 failed, 0 declined, 1 skipped",
	} {
		if !strings.Contains(text.String(), want) || strings.Contains(text.String(), "\x1b") {
			t.Errorf("no %q, or a control character, in\n%s", want, &text)
		}
	}

	doc := etree.NewDocument()
	if err := report.WriteJUnit(&junit); err != nil {
		t.Fatal(err)
	}
	if err := doc.ReadFromBytes(junit.Bytes()); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{
		"/testsuites/testsuite[@tests='3'][@failures='1'][@skipped='1']", "//testcase[@classname='duplicate']/failure", "//testcase[@classname='ack']/skipped",
	} {
		if len(doc.FindElements(path)) != 1 {
			t.Errorf("not one %s in\n%s", path, &junit)
		}
	}
}

func TestCredentialsAndMistakes(t *testing.T) {
	receiver := &reference{groups: map[string]*referenceGroup{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "partner" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusNotFound)
		} else {
			receiver.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	expect(t, run(t, Options{URL: server.URL, Username: "partner", Password: "secret", Filter: only("ack/singleton")}), Passed, "")

	for want, o := range map[string]Options{
		"credentials; observed HTTP 401": {URL: server.URL},
		"the API to answer":              {URL: server.URL + "/inbox", API: server.URL, Username: "partner", Password: "secret"},
		"not an http or https URL":       {URL: "localhost:8080/inbox"},
		"no case matches":                {URL: server.URL, Filter: only("bridge/no-reply-to")},
		"not both":                       {URL: server.URL, Listen: "127.0.0.1:0"},
		"nothing to test":                {},
	} {
		if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
	}
}
