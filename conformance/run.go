package conformance

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	"wsrgate/conformance/wire"
)

// Options says what to test: the receiver at URL, or the sender that calls Listen, or else gateways from Launch.
type Options struct {
	// URL is a receiving endpoint. The suite's messages stay in its queue.
	URL string
	// API is the base URL of the wsrgate behind URL, if it is one. The suite then also browses for what was
	// delivered, in the queue named by URL's last segment, and runs the Contract cases.
	API string
	// Username and Password are Basic credentials for URL and API.
	Username, Password string
	// TLS has the client certificate and the roots for an https URL. Nil means the defaults.
	TLS *tls.Config
	// Callback is the host:port on which the suite takes callbacks, as the receiver can reach it. The default is a
	// free port on loopback.
	Callback string

	// Listen is a host:port on which to play the receiver.
	Listen string
	// Listening, if set, is told the URL to send to, and how many messages the cases need.
	Listening func(url string, messages int)
	// Wait bounds the time spent listening. The default is two minutes.
	Wait time.Duration

	// Launch starts a gateway with a configuration.
	Launch func(ctx context.Context, configYAML string) (baseURL string, stop func() error, err error)
	// Log returns what a launched gateway has logged so far. Without it, logs are not checked.
	Log func(baseURL string) string

	// Filter selects cases by ID; nil selects all.
	Filter *regexp.Regexp
	// Timeout is the wait for something that must happen. The default is 15 seconds.
	Timeout time.Duration
	// Span is the life of the messages and groups that cases watch expire, and the scale of the waits for something
	// that must not happen. The default is three seconds.
	Span time.Duration
}

// Cases lists the cases that Run would run.
func (o Options) Cases() []Case {
	return slices.DeleteFunc(allCases(), func(c Case) bool {
		return o.URL != "" && c.role != anyReceiver || o.Listen != "" && c.role != anySender ||
			o.Filter != nil && !o.Filter.MatchString(c.ID)
	})
}

// maxGateways bounds the cases that run gateways of their own at one time.
const maxGateways = 12

// A suite is what the cases of one run share.
type suite struct {
	Options
	client    *http.Client
	mux       *http.ServeMux // where cases take requests
	base      string         // the URL of mux
	dir       string         // for the data of launched gateways
	target    target
	protocols *protocols                 // nil unless the receiver is someone else's, and speaks something
	recorded  func() (recording, Result) // what the sender cases judge, and whether it could be made
}

// A target is the receiver that a case sends to.
type target struct {
	url, api, queue    string
	username, password string
}

// Run runs the selected cases concurrently. An error means that they could not be run; failures are in the report.
func Run(ctx context.Context, o Options) (Report, error) {
	cases := o.Cases()
	switch {
	case o.URL != "" && o.Listen != "":
		return nil, errors.New("give a receiver's URL or an address to listen on, not both")
	case o.URL == "" && o.API != "":
		return nil, errors.New("an API needs the URL of its receiving endpoint")
	case o.URL == "" && o.Listen == "" && o.Launch == nil:
		return nil, errors.New("nothing to test: no URL, no address to listen on and no way to start a gateway")
	case len(cases) == 0:
		return nil, fmt.Errorf("no case matches %q", o.Filter)
	}
	o.Timeout, o.Span, o.Wait = cmp.Or(o.Timeout, 15*time.Second), cmp.Or(o.Span, 3*time.Second), cmp.Or(o.Wait, 2*time.Minute)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = o.TLS
	s := &suite{Options: o, mux: http.NewServeMux(), client: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	defer s.client.CloseIdleConnections()

	address := cmp.Or(o.Listen, o.Callback, "127.0.0.1:0")
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	s.base = "http://" + net.JoinHostPort(cmp.Or(host, "localhost"), port)
	server := &http.Server{Handler: s.mux, ReadTimeout: o.Timeout}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	switch {
	case o.URL != "":
		err = s.checkTarget(ctx)
	case o.Listen != "":
		s.listen(ctx)
		// An interrupt ends the listening, and what arrived until then is still judged.
		ctx = context.WithoutCancel(ctx)
	default:
		return s.runOwn(ctx, cases)
	}
	if err != nil {
		return nil, err
	}
	return s.runAll(ctx, cases)
}

// checkTarget checks the URL and the API once, so that a mistyped one is one clear error rather than a failure of every case.
func (s *suite) checkTarget(ctx context.Context) error {
	u, err := url.Parse(s.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
		return fmt.Errorf("%q is not an http or https URL", s.URL)
	}
	if u.User != nil {
		return errors.New("give credentials as options, not in the URL, which reports quote")
	}
	s.target = target{s.URL, s.API, path.Base(u.Path), s.Username, s.Password}
	return s.probe(ctx, s.Span).try(func(t *probe) {
		a, err := t.do(ctx, &t.log, t.pollCall(wire.SOAP11, "", t.group("").ref()))
		if err != nil {
			t.failf("a receiver at "+s.URL, "%v", err)
		}
		if a.status == http.StatusUnauthorized || a.status == http.StatusForbidden {
			t.failf("the receiver to accept our credentials", "HTTP %d", a.status)
		}
		if s.API != "" {
			t.api().depth(s.target.queue)
		}
		s.protocols = t.detectProtocols()
	}).err()
}

// runOwn starts the gateway that the receiver cases share, and runs everything.
func (s *suite) runOwn(ctx context.Context, cases []Case) (_ Report, err error) {
	if s.dir, err = os.MkdirTemp("", "wsrgate-conformance-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(s.dir)
	base, stop, err := s.launch(ctx, "queues: {inbox: {}}")
	if err != nil {
		return nil, fmt.Errorf("start a gateway: %w", err)
	}
	defer func() { err = errors.Join(err, stop()) }()
	s.target = inbox(base)
	s.recorded = sync.OnceValues(func() (recording, Result) { return s.recordOwn(ctx) })
	return s.runAll(ctx, cases)
}

func inbox(base string) target {
	return target{url: base + "/services/HRMReceiver/inbox", api: base, queue: "inbox"}
}

// launch starts a gateway with the settings that all share, and more.
func (s *suite) launch(ctx context.Context, more string) (string, func() error, error) {
	data, err := os.MkdirTemp(s.dir, "data-")
	if err != nil {
		return "", nil, err
	}
	return s.Launch(ctx, fmt.Sprintf("name: GW1\nlisten: 127.0.0.1:0\ndata: %q\ncallbacks: {allow: [%q]}\n%s\n", data, s.base+"/callback/", more))
}

func (s *suite) runAll(ctx context.Context, cases []Case) (Report, error) {
	report := make(Report, len(cases))
	gateways := make(chan struct{}, maxGateways)
	var wg sync.WaitGroup
	for i, c := range cases {
		wg.Go(func() {
			if c.role == ownGateway {
				gateways <- struct{}{}
				defer func() { <-gateways }()
			}
			report[i] = s.runCase(ctx, c)
		})
	}
	wg.Wait()
	return report, ctx.Err()
}

// runCase tries a case again with a longer span when the machine was too slow to set it up before its timer ran out.
func (s *suite) runCase(ctx context.Context, c Case) (r Result) {
	start := time.Now()
	for _, span := range []time.Duration{s.Span, 2 * s.Span, 4 * s.Span} {
		t := s.probe(ctx, span)
		r = t.try(func(t *probe) {
			t.dialect = t.dialectFor(c.rm)
			if c.Basis == Contract && t.target.api == "" {
				t.skip("binds wsrgate alone; give its API to run it")
			}
			c.run(t)
		})
		if !t.late {
			break
		}
	}
	r.Case, r.Elapsed = c, time.Since(start)
	return r
}

// maxBody bounds what the suite reads of any HTTP body.
const maxBody = 64 << 20

func readBody(r io.Reader) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, maxBody+1))
	if len(body) > maxBody {
		return nil, fmt.Errorf("a body of more than %d MiB", maxBody>>20)
	}
	return body, err
}
