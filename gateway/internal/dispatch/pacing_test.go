package dispatch

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"wsrgate/gateway/service"
	"wsrgate/store"
	"wsrgate/store/message"
)

// onFakeClock runs a test on a started bus with default settings. The service a has these settings besides its adapter.
func onFakeClock(t *testing.T, settings string, a *fake, test func(*testing.T, *bus)) {
	synctest.Test(t, func(t *testing.T) {
		b := newBus(t, "queues: {in: {dispatch: {service: a, reply_to: out}}, out: {}}\nservices: {a: {custom: {adapter: a}, "+settings+"}}", fakes{"a": a})
		b.start()
		test(t, b)
	})
}

// elapse lets fake time pass, and then lets all that is due happen.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inStreams spreads messages over so many order keys. With none they stay unordered.
func inStreams(streams int, messages []*message.Message) []*message.Message {
	for i := 0; i < len(messages) && streams > 0; i++ {
		messages[i].OrderKey = fmt.Sprint(i % streams)
	}
	return messages
}

// whileSet fails every call with err for as long as broken is set.
func whileSet(broken *atomic.Bool, err error) *fake {
	broken.Store(true)
	return failing(func(string) error {
		if broken.Load() {
			return err
		}
		return nil
	})
}

func TestAnHourOfServerFaultsKillsUnderOnePercent(t *testing.T) {
	const backlog = 10_000
	for _, streams := range []int{0, 1, 95} {
		t.Run(fmt.Sprint(streams, " streams"), func(t *testing.T) {
			var broken atomic.Bool
			a := whileSet(&broken, systemFault())
			onFakeClock(t, "", a, func(t *testing.T, b *bus) {
				b.send(inStreams(streams, numbered(backlog))...)
				elapse(time.Hour)
				dead := b.depth("dead")
				t.Logf("%d dead after %d calls", dead, a.count())
				if state := b.Services()[0].State; dead >= backlog/100 || state != Failing {
					t.Errorf("%d are dead, and the service is %s", dead, state)
				}
				broken.Store(false)
				elapse(21 * time.Minute)
				if replies := b.depth("out"); replies+dead != backlog || b.Services()[0].State != Up {
					t.Errorf("%d replies once the service is mended, and %+v", replies, b.Services()[0])
				}
			})
		})
	}
}

func TestWhatAWeekendsOutageCostsOrderedStreams(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		dead int
	}{
		"an error page": {errCut, 5},
		"502":           {&service.Failure{Err: errCut, Class: service.Unclear, ByProxy: true}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The retry is a sixtieth of the default, so a minute stands for an hour.
				b := newBus(t, "queues: {in: {dispatch: {service: a}, retry: {first: 166ms, max: 20s}}}\nservices: {a: {custom: {adapter: a}}}",
					fakes{"a": whileSet(new(atomic.Bool), c.err)})
				b.start()
				b.send(inStreams(3, numbered(200))...)
				elapse(20 * time.Minute)
				b.Close() // a restart does not begin the doubling again
				b = b.successor()
				b.start()
				elapse(40 * time.Minute)
				if b.depth("dead") != c.dead {
					t.Errorf("%d are dead after 60 hours, want %d", b.depth("dead"), c.dead)
				}
			})
		})
	}
}

func TestARejectedMessageSoonLeavesItsStream(t *testing.T) {
	a := failing(func(text string) error {
		if text == "<n>0</n>" {
			return service.Rejection(errCut)
		}
		return nil
	})
	onFakeClock(t, "", a, func(t *testing.T, b *bus) {
		b.send(inStreams(1, numbered(5))...)
		elapse(9 * time.Second)
		if b.depth("out") != 4 || b.depth("dead") != 1 || a.count() != 14 {
			t.Errorf("%d replies and %d dead after %d calls", b.depth("out"), b.depth("dead"), a.count())
		}
	})
}

func TestRetryAfterHoldsTheWholeService(t *testing.T) {
	var broken atomic.Bool
	a := whileSet(&broken, &service.Failure{Err: errCut, Class: service.Unavailable, RetryAfter: 2 * time.Minute})
	onFakeClock(t, "", a, func(t *testing.T, b *bus) {
		b.send(text("<first/>"))
		elapse(time.Second)
		broken.Store(false)
		b.send(numbered(20)...)
		elapse(118 * time.Second)
		if a.count() != 1 {
			t.Errorf("%d calls before the time", a.count())
		}
		elapse(2 * time.Second)
		b.drained(21, 0)
	})
}

func TestGoodMessagesDoNotQueueBehindBadOnes(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"a page":  func(context.Context) error { return errCut },
		"a fault": func(context.Context) error { return systemFault() },
		"503":     func(context.Context) error { return service.Outage(errCut) },
		"a hang": func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := &fake{answer: func(ctx context.Context, r *service.Request) (*service.Response, error) {
				if string(r.Data) != "<good/>" {
					return nil, fail(ctx)
				}
				return echo(r)
			}}
			onFakeClock(t, "", a, func(t *testing.T, b *bus) {
				b.send(numbered(40)...)
				elapse(3 * time.Minute)
				for n := 1; n <= 50; n++ {
					elapse(7 * time.Second)
					b.send(text("<good/>"))
					elapse(time.Millisecond)
					if b.depth("out") != n {
						t.Fatalf("good message %d waits, with %+v", n, b.Services()[0])
					}
				}
			})
		})
	}
}

func TestACallerPassesTheBacklogOfAServiceThatIsDown(t *testing.T) {
	a := failing(func(text string) error {
		if text == "<good/>" {
			return nil
		}
		return service.Outage(errCut)
	})
	onFakeClock(t, "", a, func(t *testing.T, b *bus) {
		b.sendTo(b.config.Reception(), store.Origin{Service: "a"}, numbered(1000)...)
		elapse(time.Minute)
		caller := store.Caller{Note: "n", Once: true, Until: time.Now().Add(time.Minute)}
		b.sendTo(b.config.Reception(), store.Origin{Service: "a", Caller: caller}, text("<good/>"))
		elapse(50 * time.Millisecond)
		if note, err := b.store.Note(store.NoteAnswer, "n"); !strings.Contains(string(note), "<good/>") {
			t.Errorf("the answer is %q (%v)", note, err)
		}
	})
}

func TestTheRate(t *testing.T) {
	for rate, inTenSeconds := range map[string]int{"5/s": 50, "120 / min": 20, "1/4s": 3, "500/s": 5005} {
		a := &fake{}
		onFakeClock(t, "rate: "+rate, a, func(t *testing.T, b *bus) {
			b.send(numbered(inTenSeconds + 20)...)
			elapse(5 * time.Second)
			check(t, b.Configure(b.config))
			elapse(5*time.Second - time.Microsecond)
			if a.count() != inTenSeconds {
				t.Errorf("%s: %d calls in ten seconds, want %d", rate, a.count(), inTenSeconds)
			}
		})
	}
}

func TestAReloadNeitherCutsCallsNorAddsPlaces(t *testing.T) {
	a := &fake{answer: func(ctx context.Context, r *service.Request) (*service.Response, error) {
		if !pause(ctx, 50*time.Second) {
			return nil, ctx.Err()
		}
		return echo(r)
	}}
	onFakeClock(t, "concurrency: 1", a, func(t *testing.T, b *bus) {
		b.send(numbered(3)...)
		for range 6 {
			elapse(30 * time.Second)
			check(t, b.Configure(b.config))
		}
		b.drained(3, 0)
		if calls, most := a.seen(); len(calls) != 3 || most != 1 {
			t.Errorf("%d calls, %d at once", len(calls), most)
		}
	})
}
