package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"wsrgate/conformance/rig"
)

// serveBare is the ceiling: Echo reading each body, and doing nothing else.
func serveBare(addr string) error {
	e := echo.New()
	e.POST("/services/HRMReceiver/:queue", func(c echo.Context) error {
		if _, err := io.ReadFull(c.Request().Body, make([]byte, c.Request().ContentLength)); err != nil {
			return err
		}
		return c.NoContent(http.StatusOK)
	})
	return http.ListenAndServe(addr, e)
}

// bare runs the ceiling in a process of its own, as the gateway is.
func (l load) bare() (c contender, stop func(), err error) {
	addr, err := rig.FreeAddr()
	if err != nil {
		return c, nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return c, nil, err
	}
	cmd := exec.Command(self, "-bare", addr)
	if err := cmd.Start(); err != nil {
		return c, nil, err
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	err = rig.Await("the bare handler", func() (bool, error) {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil, nil
	})
	l.client, l.path, l.unanswered = rig.Client{URL: "http://" + addr}, rig.ReceiverPath("inbox"), true
	return contender{"bare Echo handler", func(length time.Duration) (float64, error) {
		_, rate, err := l.run(length)
		return rate, err
	}}, stop, err
}

// settle waits for a gateway's compactions, which would otherwise slow the next contender and flatter the gateway.
func settle(g *rig.Gateway) error {
	var last string
	return rig.Await("the gateway to fall idle", func() (bool, error) {
		time.Sleep(100 * time.Millisecond)
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", g.PID()))
		fields := strings.Fields(string(stat))
		if err != nil || len(fields) < 15 {
			return true, nil // no such file outside Linux
		}
		ticks := fields[13] + " " + fields[14]
		idle := ticks == last
		last = ticks
		return idle, nil
	})
}
