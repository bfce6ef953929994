package httpserver

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener whose every Accept makes a connection from a chosen host.
type pipes struct {
	net.Listener
	host byte
	far  net.Conn
}

type fromHost struct {
	net.Conn
	host byte
}

func (c fromHost) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, c.host)} }

func (p *pipes) Accept() (near net.Conn, _ error) {
	near, p.far = net.Pipe()
	return fromHost{near, p.host}, nil
}

func TestOneHostCannotShutTheOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &pipes{host: 1}
		l := limitConnections(source)
		var last net.Conn
		served := func(tries int) (n int) {
			for range tries {
				if c, _ := l.Accept(); !isSurplus(markSurplus(t.Context(), c)) {
					n, last = n+1, c
				}
			}
			return n
		}
		if n := served(MaxConnections + 10); n != MaxConnections {
			t.Errorf("%d were served", n)
		}
		if _, err := source.far.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("a silent connection past the limit was not closed: %v", err)
		}
		_, _ = last.Close(), last.Close()
		if served(2) != 1 {
			t.Error("closing one connection did not make room for one")
		}
		source.host = 2
		if served(100) != 64 {
			t.Error("another host did not get its share")
		}
	})
}

func TestASlowReaderIsServedAndAStalledOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &pipes{}
		c, _ := limitConnections(source).Accept()
		go func() {
			for range 100 {
				time.Sleep(time.Second)
				_, _ = io.CopyN(io.Discard, source.far, 32<<10)
			}
		}()
		if n, err := c.Write(make([]byte, 8<<20)); n != 100*32<<10 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("wrote %d: %v", n, err)
		}
	})
}
