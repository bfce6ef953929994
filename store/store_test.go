package store_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
)

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b, newer := storetest.New(t, e, map[string]store.QueueOptions{}), strconv.Itoa(store.Format+1)
		b.Must(b.Close())
		backend, err := b.Disk.Open()
		b.Must(err)
		_, err = store.CommitIfFormat(backend, []byte(strconv.Itoa(store.Format)), &engine.Writes{Keys: []engine.Write{{Key: keys.Format, Value: []byte(newer)}}})
		b.Must(errors.Join(err, backend.Close()))
		for range 2 {
			backend, err := b.Disk.Open()
			b.Must(err)
			if _, err := store.Open(backend, store.Options{Layout: b.Layout}); err == nil || !strings.Contains(err.Error(), "format "+newer) {
				t.Fatalf("got %v", err)
			}
		}
	})
}

func TestIDsAreNeverUsedTwice(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}})
		first := b.SendText("q", "a")
		b.Must(b.Ack(b.Receives("q", 1, "a")...))
		b.Clock.Add(-int64(time.Hour))
		b.PowerCut()
		if second := b.SendText("q", "b"); second <= first {
			t.Errorf("after %s came %s", first, second)
		}
	})
}

func TestAQueueThatIsRemovedKeepsItsMessages(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		b := storetest.New(t, e, map[string]store.QueueOptions{"q": {}, "empty": {}})
		b.SendText("q", "a")
		b.Layout.Queues = map[string]store.QueueOptions{"dead": {}}
		for _, change := range []func(){func() { b.Must(b.Configure(b.Layout)) }, b.PowerCut} {
			change()
			_, err := b.Send("q", b.Draft("b"))
			b.Refused(err, store.ErrNotFound)
			if got := b.Queues(); !slices.Equal(got, []string{"dead", "q"}) {
				t.Errorf("the queues are %v", got)
			}
		}
		b.Must(b.Ack(b.Receives("q", 5, "a")...))
	})
}

func TestMain(m *testing.M) { storetest.Main(m) }
