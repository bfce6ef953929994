package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"wsrgate/gateway/internal/budget"
)

// tuneRuntime sets the number of processors and the garbage collector's limit and pace, unless the environment has.
func tuneRuntime(localStore bool) {
	// A goroutine in fsync keeps its processor for a while, which on a small machine is half of them.
	// On two cores, intake is a few per cent slower without the extra ones.
	if n := runtime.GOMAXPROCS(0); localStore && n <= 4 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(n + 2)
	}
	if limit := budget.ContainerLimit(); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for the program's code, the sockets, and Pebble's cache where that is outside Go's heap.
		debug.SetMemoryLimit(limit - min(limit/2, 400<<20))
	}
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
}

// garbageRoom is the least that the heap grows by between collections.
const garbageRoom = 48 << 20

// paceCollector runs after each collection. By default the heap may double: with little live that
// means thirty collections a second, and with a cache or large messages live, twice their memory.
func paceCollector(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(50, int(100*garbageRoom/max(live[0].Value.Uint64(), 4<<20))))
	runtime.AddCleanup(new(*byte), paceCollector, struct{}{})
}
