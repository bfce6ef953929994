package soak

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"wsrgate/conformance/rig"
)

// A Service is a SOAP service on loopback that answers with the item that it is
// given. It watches that each call has one idempotency key, and each key one call.
type Service struct {
	*httptest.Server

	mu     sync.Mutex
	keys   map[call]string
	calls  map[string]call
	report Report
	// The next inflated answers get so many bytes of padding.
	inflated, padding int
}

type call struct {
	Path string
	Item Item
}

// NewService starts a service for one Run. It must be closed.
func NewService() *Service {
	s := &Service{keys: map[call]string{}, calls: map[string]call{}}
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	item, whole := itemIn(string(body))
	answer := item.Payload() + s.takePadding()
	w.Header().Set("Content-Type", "text/xml; charset=utf-8")
	if first := s.note(call{r.URL.Path, item}, r.Header.Get("Idempotency-Key"), whole); first && r.URL.Path == "/flaky" {
		w.WriteHeader(http.StatusInternalServerError)
		answer = "<s:Fault><faultcode>s:Server</faultcode><faultstring>not this time</faultstring></s:Fault>"
	}
	_, _ = io.WriteString(w, rig.Envelope("", answer)) // the gateway may be gone
}

// Inflate makes the next n answers larger by so many bytes.
func (s *Service) Inflate(n, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inflated, s.padding = n, bytes
}

func (s *Service) takePadding() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inflated == 0 {
		return ""
	}
	s.inflated--
	return "<padding>" + strings.Repeat("x", s.padding) + "</padding>"
}

func (s *Service) note(c call, key string, whole bool) (first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, again := s.keys[c]
	switch owner, used := s.calls[key]; {
	case !whole:
		s.report.addViolation(Altered, "%v", c)
	case key == "" || again && earlier != key || used && owner != c:
		s.report.addViolation(WrongKey, "%v", c)
	}
	s.keys[c], s.calls[key] = key, c
	return !again
}

func (s *Service) addTo(r *Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Add(s.report)
}
