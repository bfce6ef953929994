package reliable_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/soap"
	"wsrgate/store"
	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
	"wsrgate/store/internal/keys"
	"wsrgate/store/internal/storetest"
	"wsrgate/store/message"
	"wsrgate/store/reliable"
	"wsrgate/wsr"
)

var writeFixture = flag.String("fixture", "", "write a store with every kind of record to this file, such as testdata/release-2.zip")

// A release is a store that a release wrote. Each in testdata must open, and mean what it meant, for good.
type release struct {
	*store.Store
	groups  *reliable.Store
	t       *testing.T
	backend engine.Backend
	now     time.Time
}

var (
	fixtureWritten = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	fixtureOpened  = fixtureWritten.Add(5 * time.Minute)
)

func openFolder(t *testing.T, dir string) engine.Backend {
	backend, err := pebble.Open(dir, pebble.Options{Reserve: 1})
	if err != nil {
		t.Fatal(err)
	}
	return backend
}

func openFixture(t *testing.T, backend engine.Backend, now time.Time) *release {
	f := &release{t: t, now: now, backend: backend}
	var err error
	f.groups, err = reliable.Open(f.backend, store.Options{Now: func() time.Time { return now }, Layout: store.Layout{
		Queues:    map[string]store.QueueOptions{"in": {}, "work": {}, "out": {Transfer: true}, "onward": {Transfer: true}, "sequenced": {}, "left": {}, "right": {}, "dead": {}},
		Topics:    map[string][]store.Subscription{"news": {{Queue: "left"}, {Queue: "right"}}},
		DeadQueue: "dead", History: 24 * time.Hour,
	}})
	f.check(err)
	f.Store = f.groups.Queues
	t.Cleanup(func() { f.check(f.groups.Close()) })
	return f
}

func (f *release) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *release) same(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Errorf("%s: got %.500v, want %.500v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// fixtureMessage has every field set, and a body large enough for a file of its own if it is named so.
func fixtureMessage(name string) *message.Message {
	fields := message.Fields{
		{Name: "s", Value: message.String("四次元")}, {Name: "i", Value: message.Int(-5)}, {Name: "l", Value: message.Long(1 << 60)},
		{Name: "d", Value: message.Double(0.1)}, {Name: "b", Value: message.Boolean(true)},
		{Name: message.PropCorrelationID, Value: message.String("csc-" + name)},
	}
	m := message.New()
	m.ID, m.CorrelationID, m.ReplyTo, m.Type, m.OrderKey, m.Priority, m.Hops = "ID:"+name, "c-"+name, "replies", "order", "key", 7, 2
	m.Timestamp, m.Expiration, m.Properties = fixtureWritten, fixtureWritten.AddDate(1, 0, 0), fields
	m.Body = message.Body{
		BodyType: message.Text, ContentType: "text/xml", Data: []byte("<a>" + name + "</a>"), Action: "urn:op", Blocks: [][]byte{[]byte("<h/>")},
		Attachments: []message.Attachment{{ContentID: "a@b", ContentType: "image/png", Headers: []string{"X-A: 1"}, Data: []byte{0, 255}}},
	}
	switch name {
	case "large":
		m.BodyType, m.Data = message.Bytes, make([]byte, 1<<20)
	case "map":
		m.BodyType, m.Data, m.Entries = message.Map, nil, fields
		m.Attachments[0].Data = make([]byte, 8<<10) // so that it is stored packed
	}
	return m
}

func (f *release) draft(name string) *store.Draft {
	d, err := store.NewDraft(fixtureMessage(name), store.Origin{User: "ann"}, "by a test")
	f.check(err)
	return d
}

func (f *release) arrive(number uint64, name string, want wsr.Action) {
	got, err := f.groups.Arrive(reliable.Incoming{Address: reliable.Address{User: "ann", Destination: "in"}, Draft: f.draft(name), Request: &wsr.Request{
		MessageID: wsr.MessageID{Group: "theirs", Numbered: true, Number: number}, Expiry: fixtureWritten.Add(time.Hour),
		Flags: wsr.AckRequested | wsr.DuplicateElimination | wsr.MessageOrder,
	}})
	f.check(err)
	f.same(name, got.Action, want)
}

func (f *release) work() *store.Delivery {
	cursor, err := f.Cursor("work", nil)
	f.check(err)
	taken, err := cursor.Take(f.t.Context(), store.TakeOptions{Max: 1, Lease: time.Minute, Holder: store.Worker})
	f.check(err)
	if len(taken) == 0 {
		f.t.Fatal("there is no work")
	}
	return taken[0]
}

// sequenced has a message of a WS-RM sequence arrive.
func (f *release) sequenced(number uint64, name string, want wsr.Action) *wsr.SequenceAck {
	got, err := f.groups.Arrive(reliable.Incoming{Address: reliable.Address{User: "ann", Destination: "sequenced"}, Draft: f.draft(name), Request: &wsr.Request{
		MessageID: wsr.MessageID{Group: "urn:sequence", Numbered: true, Number: number}, Protocol: wsr.RM11,
		Flags: wsr.AckRequested | wsr.DuplicateElimination | wsr.MessageOrder,
	}})
	f.check(err)
	f.same(name, got.Action, want)
	return got.SequenceAck
}

func (f *release) respond(request, want uint64) {
	got, err := f.groups.NumberResponse("ann", wsr.MessageID{Group: "urn:sequence", Number: request})
	f.check(err)
	f.same("the response's number", got, want)
}

var fixtureSequence = wsr.Sequence{Protocol: wsr.RM11, AcksTo: soap.Reference{Address: "http://127.0.0.1/acks", Parameters: "<p/>"}, Offer: "urn:offer"}

func (f *release) transfer(queue string, p wsr.Protocol, heard ...wsr.Exchange) (sent []string) {
	transfer, err := f.groups.Transfer(queue, wsr.Policy{
		Terms: wsr.Terms{Ordered: true, Protocol: p}, Window: 8, Expiry: time.Hour, GroupLifetime: 24 * time.Hour, Timeout: time.Minute,
		Backoff: func(int) time.Duration { return 0 }, NewGroup: func() (string, string) { return f.now.Format("ours-1504"), "secret" },
	})
	f.check(err)
	orders, err := transfer.Turn(f.t.Context(), wsr.PeerEvents{Exchanges: heard})
	f.check(err)
	for i, s := range orders.Sends {
		sent = append(sent, strings.TrimSpace(fmt.Sprint(orders.Messages[i].ID, " ", s.Request.MessageID, " ", s.Sequence)))
	}
	return sent
}

func (f *release) holds(queue string, names ...string) {
	page, _, err := f.Browse(f.t.Context(), queue, store.BrowseOptions{Limit: 10})
	f.check(err)
	f.same("the depth of "+queue, len(page), len(names))
	for i, d := range page[:min(len(page), len(names))] {
		f.same(names[i], d.Message(), fixtureMessage(names[i]))
	}
}

func TestWriteFixture(t *testing.T) {
	if *writeFixture == "" {
		t.Skip("it runs with -fixture FILE")
	}
	dir := t.TempDir()
	f := openFixture(t, openFolder(t, dir), fixtureWritten)
	f.arrive(0, "first", wsr.Deliver)
	f.arrive(2, "held", wsr.Hold)
	for _, send := range [][2]string{{"news", "map"}, {"out", "sent"}, {"onward", "sent"}, {"work", "poison"}, {"work", "large"}} {
		_, err := f.Send(send[0], f.draft(send[1]))
		f.check(err)
	}
	f.transfer("out", wsr.Reliability)
	f.transfer("onward", wsr.RM11)
	f.transfer("onward", wsr.RM11, wsr.Exchange{MessageID: wsr.MessageID{Group: "ours-0000"}, ControlResult: wsr.ControlResult{Verb: wsr.Create, Created: "urn:theirs"}})
	f.check(f.groups.CreateSequence(reliable.Address{User: "ann", Destination: "sequenced"}, "urn:sequence", fixtureSequence, 0))
	f.sequenced(1, "first", wsr.Deliver)
	f.sequenced(3, "held", wsr.Hold)
	f.respond(1, 1)
	f.check(f.Settle([]store.Receipt{f.work().Receipt}, func(l *store.Lease) { l.Kill(store.Death{Reason: store.MaxDeliveries}) }))
	f.check(f.Settle([]store.Receipt{f.work().Receipt}, func(l *store.Lease) {
		l.Journal(store.Step{Name: "invoke", Result: []byte("answer"), Shape: 7}, store.Event{Kind: store.Stepped})
	}))
	f.check(f.Update(func(tx *store.Tx) error {
		tx.SetNote(store.NoteIdempotency, "k", []byte("v"), fixtureWritten.Add(time.Hour))
		return nil
	}))
	f.check(errors.Join(f.SetPaused("right", store.PauseIntake, true), f.groups.Close()))
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	f.check(errors.Join(w.AddFS(os.DirFS(dir)), w.Close()))
	f.check(os.WriteFile(*writeFixture, packed.Bytes(), 0o600))
}

func TestEveryReleasesStoreStillOpens(t *testing.T) {
	files, err := filepath.Glob("testdata/release-*.zip")
	if len(files) == 0 {
		t.Fatalf("there is no fixture: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			openFixture(t, unpack(t, file), fixtureOpened).verify()
		})
	}
}

func unpack(t *testing.T, file string) engine.Backend {
	dir := t.TempDir()
	packed, err := zip.OpenReader(file)
	if err != nil || errors.Join(os.CopyFS(dir, packed), packed.Close()) != nil {
		t.Fatalf("it could not be unpacked: %v", err)
	}
	return openFolder(t, dir)
}

// fillWithRelease1 copies release 1's keys to a backend, with enough duplicate records that its migration takes several commits.
func fillWithRelease1(t *testing.T, disk storetest.Disk) {
	from, writes := unpack(t, "testdata/release-1.zip"), &engine.Writes{}
	err := from.View(func(snap engine.Snapshot) error {
		return snap.Scan(keys.All(), func(key, value []byte) bool {
			writes.Keys = append(writes.Keys, engine.Write{Key: string(key), Value: bytes.Clone(value)})
			for n := 0; n < 4000 && strings.HasPrefix(string(key), "gann\x00theirs"); n++ {
				writes.Keys = append(writes.Keys, engine.Write{Key: fmt.Sprintf("gfiller\x00%s%d", strings.Repeat("x", 900+n%2*1800), n), Value: bytes.Clone(value)})
			}
			return true
		})
	})
	to, errOpen := disk.Open()
	if err := errors.Join(err, from.Close(), errOpen); err != nil {
		t.Fatal(err)
	}
	_, err = store.CommitIfFormat(to, nil, writes)
	if err := errors.Join(err, to.Close()); err != nil {
		t.Fatal(err)
	}
}

// A mortalBackend stops working after one commit, as if its process had been killed.
type mortalBackend struct {
	engine.Backend
	commits int
}

var errKilled = errors.New("killed")

func (m *mortalBackend) Commit(run func(engine.Getter) *engine.Writes) error {
	m.commits++
	if m.commits > 1 {
		return errKilled
	}
	return m.Backend.Commit(run)
}

func TestAMigrationSurvivesAKillAfterEveryCommit(t *testing.T) {
	storetest.OnEachEngine(t, func(t *testing.T, e storetest.Engine) {
		disk := e.NewDisk(t)
		fillWithRelease1(t, disk)
		for kills := 0; ; kills++ {
			backend, err := disk.Open()
			if err != nil {
				t.Fatal(err)
			}
			if format, _ := backend.Lookup(keys.Format); string(format[0]) == strconv.Itoa(store.Format) {
				if kills < 2 {
					t.Errorf("the migration was killed only %d times", kills)
				}
				openFixture(t, backend, fixtureOpened).verifyMigrated()
				return
			}
			if _, err := store.Open(&mortalBackend{Backend: backend}, store.Options{}); !errors.Is(err, errKilled) {
				t.Fatalf("got %v", err)
			}
			disk = disk.AfterPowerCut()
		}
	})
}

func TestNodesThatStartTogetherShareAMigration(t *testing.T) {
	storetest.OnEachCluster(t, func(t *testing.T, e storetest.Engine) {
		disk := e.NewDisk(t)
		fillWithRelease1(t, disk)
		var starts sync.WaitGroup
		nodes := make([]*release, 3)
		for i := range nodes {
			backend, err := disk.Open()
			if err != nil {
				t.Fatal(err)
			}
			starts.Go(func() { nodes[i] = openFixture(t, backend, fixtureOpened) })
		}
		starts.Wait()
		nodes[0].verifyMigrated()
	})
}

// verifyMigrated is verify for a store that fillWithRelease1 made.
func (f *release) verifyMigrated() {
	groups, err := f.groups.Groups(f.t.Context(), false, 10_000)
	f.check(err)
	fillers := slices.DeleteFunc(groups, func(g reliable.GroupInfo) bool { return g.User != "filler" || g.Destination != "in" || g.Next() != 1 })
	f.same("the groups that were converted exactly once", len(fillers), 4000)
	f.verify()
}

func (f *release) verify() {
	var kinds []byte
	f.check(f.backend.View(func(snap engine.Snapshot) error {
		return snap.Scan(engine.Span{To: "\xff"}, func(key, _ []byte) bool {
			kinds = slices.Compact(append(kinds, key[0]))
			return true
		})
	}))
	f.same("the kinds of key", string(kinds), "bfghijkmnoqrtuwx")

	f.arrive(0, "first", wsr.Duplicate)
	f.arrive(1, "second", wsr.Deliver)
	f.holds("in", "first", "second", "held")
	f.same("the resend", f.transfer("out", wsr.Reliability), []string{"ID:sent ours-0000 #0"})
	f.same("the resend by WS-RM", f.transfer("onward", wsr.RM11), []string{"ID:sent ours-0000 #1 urn:theirs"})
	sequence := fixtureSequence
	sequence.Responses = 1
	f.same("the sequence", f.sequenced(2, "second", wsr.Deliver), &wsr.SequenceAck{ID: "urn:sequence", Sequence: sequence, Received: wsr.Ranges{{From: 1, To: 3}}})
	f.holds("sequenced", "first", "second", "held")
	f.respond(2, 2)
	f.respond(1, 1)
	_, err := f.Purge(f.t.Context(), "left", nil, "")
	f.check(err)
	f.holds("right", "map")
	f.same("the pause", errors.Is(f.Accepts("right"), store.ErrPaused), true)

	resumed := f.work()
	steps, err := f.Steps(resumed)
	f.check(err)
	f.same("the work", []any{resumed.Deliveries, resumed.User, steps}, []any{2, "ann", []store.Step{{Name: "invoke", Result: []byte("answer"), Shape: 7}}})
	f.holds("work", "large")
	_, err = f.Redrive(f.t.Context(), nil, "")
	f.check(err)
	_, err = f.Find(f.t.Context(), "work", "ID:poison", nil)
	f.check(err)

	note, err := f.Note(store.NoteIdempotency, "k")
	f.check(err)
	f.same("the note", string(note), "v")
	trails, err := f.History(f.t.Context(), store.HistoryQuery{CorrelationID: "c-poison", Limit: 10})
	f.check(err)
	var events []store.EventKind
	for _, trail := range trails {
		for _, e := range trail.Events {
			events = append(events, e.Kind)
		}
	}
	f.same("the history", events, []store.EventKind{store.Accepted, store.Died, store.Redriven})
}
