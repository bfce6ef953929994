package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"wsrgate/wsdl"
)

const (
	// readTimeout bounds one reading of a WSDL with its imports. A call stops waiting for it at its own timeout.
	readTimeout = time.Minute
	// Messages for unknown operations have a WSDL read again, but on average no more often than once in rereadInterval.
	rereadInterval = 2 * time.Second
	rereadBurst    = 4
)

// A contract is what one reading of a WSDL says of a service.
type contract struct {
	description *wsdl.Description
	// operations are those of every port that is called, in the WSDL's order.
	operations []portOperation
}

// A contractSource reads a service's WSDL, and keeps the last contract that could be used. It is nil for a service that
// has no WSDL. A reading does not belong to the call that asked for it, so a WSDL that takes longer than the
// service's timeout is still read in the end.
type contractSource struct {
	location string
	client   *http.Client
	// choosePorts returns the ports to call.
	choosePorts func(*wsdl.Description) ([]wsdl.Port, error)
	log         *zap.Logger

	current atomic.Pointer[contract]
	rereads *rate.Limiter
	ctx     context.Context // ends at close
	stop    context.CancelFunc

	mu   sync.Mutex
	last *reading
}

// A reading is one attempt to read a WSDL. Its err may be read once done is closed.
type reading struct {
	done chan struct{}
	err  error
}

func (r *reading) hasEnded() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func newContractSource(location string, client *http.Client, choosePorts func(*wsdl.Description) ([]wsdl.Port, error), log *zap.Logger) *contractSource {
	if location == "" {
		return nil
	}
	s := &contractSource{location: location, client: client, choosePorts: choosePorts, log: log}
	s.rereads = rate.NewLimiter(rate.Every(rereadInterval), rereadBurst)
	s.ctx, s.stop = context.WithCancel(context.Background())
	// A file is read at once, so that the log tells of its flaws at the start. A URL's service may be down now.
	if !isRemote(location) {
		s.begin()
	}
	return s
}

// close ends any reading, and waits for it.
func (s *contractSource) close() {
	if s == nil {
		return
	}
	s.stop()
	s.mu.Lock()
	last := s.last
	s.mu.Unlock()
	if last != nil {
		<-last.done
	}
}

// begin returns the reading that is under way, or starts one. If there is a contract already and the WSDL has been read
// too often of late, it returns the last reading.
func (s *contractSource) begin() *reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.last
	if previous != nil && (!previous.hasEnded() || s.current.Load() != nil && !s.rereads.Allow()) {
		return previous
	}
	r := &reading{done: make(chan struct{})}
	s.last = r
	go func() {
		defer close(r.done)
		r.err = s.read()
		isNew := previous == nil || previous.err == nil
		if r.err != nil && isNew && s.ctx.Err() == nil {
			s.log.Warn("the service's WSDL cannot be used; calls that need it wait, and it is read again", zap.Error(r.err))
		}
	}()
	return r
}

func (s *contractSource) read() error {
	ctx, cancel := context.WithTimeout(s.ctx, readTimeout)
	defer cancel()
	description, err := wsdl.Read(ctx, s.client, s.location)
	if err != nil {
		return err
	}
	old := s.current.Load()
	// A server that is half down must not take away operations that work.
	if old != nil && old.description.Incomplete == nil && description.Incomplete != nil {
		return description.Incomplete
	}
	ports, err := s.choosePorts(description)
	if err != nil {
		return err
	}
	if flaws := description.Flaws; len(flaws) > 0 && (old == nil || len(old.description.Flaws) != len(flaws)) {
		const shown = 10
		s.log.Warn("the service's WSDL has flaws, and the rest of it is used", zap.Int("flaws", len(flaws)), zap.Errors("first", flaws[:min(len(flaws), shown)]))
	}
	s.current.Store(&contract{description: description.Advertising(withTwins(ports, description.Ports)), operations: operationsOf(ports)})
	return nil
}

// refresh waits for a reading. Its error is an outage.
func (s *contractSource) refresh(ctx context.Context) (*contract, error) {
	r := s.begin()
	select {
	case <-r.done:
	case <-ctx.Done():
		return nil, Outage(fmt.Errorf("the service's WSDL is still being read: %w", ctx.Err()))
	}
	if r.err != nil {
		return nil, unusableWSDL(r.err)
	}
	return s.current.Load(), nil
}

func unusableWSDL(cause error) error {
	return Outage(fmt.Errorf("reading the service's WSDL: %w", cause))
}

// check is Check for a service's WSDL.
func (s *contractSource) check(ctx context.Context) (flaws []error, err error) {
	if s == nil || isRemote(s.location) {
		return nil, nil
	}
	c, err := s.get(ctx)
	if err != nil {
		return nil, err
	}
	return c.description.Flaws, nil
}

// get returns the contract, which it reads if there is none yet.
func (s *contractSource) get(ctx context.Context) (*contract, error) {
	if c := s.current.Load(); c != nil {
		return c, nil
	}
	return s.refresh(ctx)
}

// Description implements Described.
func (s *contractSource) Description(ctx context.Context) (*wsdl.Description, error) {
	if s == nil {
		return nil, nil
	}
	c, err := s.get(ctx)
	if err != nil {
		return nil, err
	}
	if len(c.description.Flaws) > 0 {
		s.begin() // an import may be back, for the next client that asks
	}
	return c.description, nil
}

// find returns the operation that a request is for, which is zero if there is no WSDL. The service may have gained an
// operation since its WSDL was read, so find reads that again before it refuses the request.
func (s *contractSource) find(ctx context.Context, q query) (portOperation, error) {
	if s == nil {
		return portOperation{}, nil
	}
	if c := s.current.Load(); c != nil {
		found, err := q.choose(c.operations)
		if !errors.Is(err, errNoOperation) {
			return found, err
		}
	}
	c, err := s.refresh(ctx)
	if err != nil {
		return portOperation{}, err
	}
	found, err := q.choose(c.operations)
	if errors.Is(err, errNoOperation) && c.description.Incomplete != nil {
		return found, unusableWSDL(c.description.Incomplete) // the operation may be in what could not be read
	}
	return found, err
}
