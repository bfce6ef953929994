package backup_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"wsrgate/store"
	"wsrgate/store/backup"
	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
	"wsrgate/store/message"
)

// A disk is one folder in memory, with a clock that the test sets.
type disk struct {
	t   *testing.T
	fs  vfs.FS
	now time.Time
}

func newDisk(t *testing.T) *disk { return &disk{t, vfs.NewMem(), time.Unix(1_800_000_000, 0)} }

func (d *disk) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *disk) backend() engine.Backend {
	backend, err := pebble.Open("data", pebble.Options{FS: d.fs})
	d.check(err)
	return backend
}

func (d *disk) open() (*store.Store, error) {
	now := d.now
	layout := store.Layout{Queues: map[string]store.QueueOptions{"q": {}, "dead": {}}, DeadQueue: "dead", History: 24 * time.Hour}
	return store.Open(d.backend(), store.Options{Layout: layout, Now: func() time.Time { return now }})
}

// with opens the store for as long as use runs.
func (d *disk) with(use func(*store.Store)) {
	s, err := d.open()
	d.check(err)
	defer func() { d.check(s.Close()) }()
	use(s)
}

func (d *disk) send(s *store.Store, body []byte) string {
	m := message.New()
	m.BodyType, m.Data = message.Bytes, body
	draft, err := store.NewDraft(m, store.Origin{}, "")
	d.check(err)
	placed, err := s.Send("q", draft)
	d.check(err)
	return placed.ID
}

func (d *disk) backUp(bodies ...[]byte) []byte {
	var file bytes.Buffer
	d.with(func(s *store.Store) {
		for _, body := range bodies {
			d.send(s, body)
		}
		d.check(backup.Write(d.t.Context(), s, &file))
	})
	return file.Bytes()
}

func (d *disk) restore(file io.Reader) error {
	backend := d.backend()
	_, err := backup.Restore(d.t.Context(), backend, file, d.now)
	return errors.Join(err, backend.Close())
}

func TestBackupWithAnyByteLostOrChangedIsRefused(t *testing.T) {
	file := newDisk(t).backUp([]byte("one"), []byte("two"))
	whole, err := backup.Verify(t.Context(), bytes.NewReader(file))
	if err != nil || whole.Messages != 2 {
		t.Fatalf("%+v, %v", whole, err)
	}
	for i := range file {
		if _, err := backup.Verify(t.Context(), bytes.NewReader(file[:i])); !errors.Is(err, backup.ErrDamaged) {
			t.Errorf("cut at %d: %v", i, err)
		}
		changed := bytes.Clone(file)
		changed[i] ^= 1 << (i % 8)
		// A few of the compressor's own bits say nothing of the content.
		if info, err := backup.Verify(t.Context(), bytes.NewReader(changed)); !errors.Is(err, backup.ErrDamaged) && (err != nil || info != whole) {
			t.Errorf("byte %d changed: %+v, %v", i, info, err)
		}
	}
	for _, other := range [][]byte{append(bytes.Clone(file), 0), bytes.Repeat(file, 2), []byte("name: GW1\n")} {
		if _, err := backup.Verify(t.Context(), bytes.NewReader(other)); !errors.Is(err, backup.ErrDamaged) {
			t.Errorf("%d other bytes: %v", len(other), err)
		}
	}
}

func TestUnfinishedRestoreCannotBeServedAndCanBeRepeated(t *testing.T) {
	bodies, random := make([][]byte, 7), rand.NewChaCha8([32]byte{})
	for i := range bodies {
		bodies[i] = make([]byte, 1<<20) // together more than one commit
		_, _ = random.Read(bodies[i])
	}
	large, target := newDisk(t).backUp(bodies...), newDisk(t)
	if err := target.restore(bytes.NewReader(large[:len(large)-1])); !errors.Is(err, backup.ErrDamaged) {
		t.Fatal(err)
	}
	if _, err := target.open(); err == nil || !strings.Contains(err.Error(), "unfinished restore") {
		t.Fatalf("opening it: %v", err)
	}
	target.check(target.restore(bytes.NewReader(newDisk(t).backUp(bodies[6]))))
	target.with(func(s *store.Store) {
		page, _, err := s.Browse(t.Context(), "q", store.BrowseOptions{Limit: 10})
		if err != nil || len(page) != 1 || !bytes.Equal(page[0].Body.Data, bodies[6]) {
			t.Errorf("%d messages, %v", len(page), err)
		}
	})
	if size := len(target.backUp()); size > 2<<20 {
		t.Errorf("the first restore left something behind: the store backs up to %d bytes", size)
	}
	if err := target.restore(bytes.NewReader(large)); !errors.Is(err, backup.ErrNotEmpty) {
		t.Errorf("restoring over it: %v", err)
	}
	target.with(func(*store.Store) {})
}

func TestRestoredStoreNeverRepeatsAnID(t *testing.T) {
	// A clock that stands still puts the serials ahead of it, where they go on one by one.
	source := newDisk(t)
	file := source.backUp(nil, nil, nil)
	lost := map[string]bool{}
	source.with(func(s *store.Store) {
		for range 20 {
			lost[source.send(s, nil)] = true
		}
	})
	target := newDisk(t)
	target.now = source.now.Add(-time.Hour)
	if err := target.restore(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), "clock") {
		t.Fatalf("with the clock behind: %v", err)
	}
	target.now = source.now
	target.check(target.restore(bytes.NewReader(file)))
	target.with(func(s *store.Store) {
		if id := target.send(s, nil); lost[id] {
			t.Errorf("%s was given out twice", id)
		}
	})
}

func TestFindReachesMessagesThatCameAfterTheClockWasSetBack(t *testing.T) {
	d := newDisk(t)
	var ids []string
	for _, step := range []time.Duration{time.Second, time.Second, -time.Minute, time.Second, time.Hour} {
		d.now = d.now.Add(step)
		d.with(func(s *store.Store) { ids = append(ids, d.send(s, nil), d.send(s, nil), d.send(s, nil)) })
	}
	d.with(func(s *store.Store) {
		for _, id := range ids {
			if found, err := s.Find(t.Context(), "q", id, nil); err != nil || found.ID != id {
				t.Errorf("%s: %v", id, err)
			}
		}
		if _, err := s.Find(t.Context(), "dead", ids[0], nil); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("in another queue: %v", err)
		}
	})
}
