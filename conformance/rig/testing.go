package rig

import (
	"fmt"
	"os"
	"testing"
)

// Main runs a package's tests and removes the binary. Call it from TestMain.
func Main(m *testing.M) {
	m.Run()
	if err := RemoveBinary(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// Serve starts a gateway that lasts as long as the test. It must then stop
// cleanly, and the end of its log is shown if the test failed.
func Serve(tb testing.TB, o Options) *Gateway {
	tb.Helper()
	g := Must(Start(tb.TempDir(), o))(tb)
	tb.Cleanup(func() {
		if err := g.Stop(); err != nil {
			tb.Error(err)
		}
		if tb.Failed() {
			log := g.Log()
			tb.Logf("the gateway's log ends:\n%s", log[max(0, len(log)-8<<10):])
		}
	})
	return g
}

// Check ends the test on an error: rig.Check(t, g.Restart()).
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Must is Check for a call with a result: rig.Must(g.Depth("inbox"))(t).
func Must[T any](result T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		Check(tb, err)
		return result
	}
}
