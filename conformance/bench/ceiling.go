package main

import (
	"errors"
	"io"
	"net/http"
	"os"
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
func (b *bench) bare() (in endpoint, err error) {
	addr, errAddr := rig.FreeAddr()
	self, err := os.Executable()
	err = errors.Join(errAddr, err)
	if err != nil {
		return in, err
	}
	c, err := b.command("go run -C conformance/bench .", self, "-bare", addr)
	if err != nil {
		return in, err
	}
	in.program, err = b.serve("bare Echo handler", c, addr)
	in.send = posting(rig.Client{URL: "http://" + addr}, rig.ReceiverPath("inbox"), xmlType, http.StatusOK, "", envelopes).send
	return in, err
}

// disk is one writer that syncs each message. Like a journal, it writes over a file that it has filled before.
func (b *bench) disk(size int) contender {
	return contender{"the disk, one fsync for each write", func(length time.Duration) (float64, error) {
		const places = 256
		file, err := os.CreateTemp(b.dir, "synced-")
		if err != nil {
			return 0, err
		}
		defer file.Close()
		_, err = file.Write(make([]byte, places*size))
		err = errors.Join(err, file.Sync())
		message := []byte(order(size + 600))[:size]
		n, start := 0, time.Now()
		for ; err == nil && time.Since(start) < length/3; n++ {
			_, err = file.WriteAt(message, int64(n%places*size))
			err = errors.Join(err, file.Sync())
		}
		return float64(n) / time.Since(start).Seconds(), err
	}}
}
