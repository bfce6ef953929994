//go:build interop

package postgres

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
)

func start(t *testing.T, url string) *engine.Engine {
	e := engine.New(rig.Must(Open(url, nil))(t))
	t.Cleanup(func() { rig.Check(t, e.Close()) })
	return e
}

func count(tx *engine.Tx) error {
	n, _ := strconv.Atoi(string(tx.Get("n")))
	tx.Set("n", []byte(strconv.Itoa(n+1)))
	return nil
}

func wantCount(t *testing.T, e *engine.Engine, want string) {
	t.Helper()
	if got := string(rig.Must(e.Lookup("n"))(t)[0]); got != want {
		t.Errorf("the count is %s, want %s", got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func awaitHealth(t *testing.T, e *engine.Engine, well bool) {
	t.Helper()
	rig.Check(t, rig.Await("a change of health", func() (bool, error) { return (e.Health() == nil) == well, nil }))
}

func TestOnOneServer(t *testing.T) {
	t.Parallel()
	server := rig.ServePostgres(t)
	t.Run("suite", func(t *testing.T) {
		enginetest.Run(t, func(t *testing.T) func() engine.Backend {
			url := rig.Must(server.NewStore())(t)
			return func() engine.Backend { return rig.Must(Open(url, nil))(t) }
		})
	})
	for name, test := range map[string]func(*testing.T, *rig.Postgres, string){
		"nodes start together and take turns": takeTurns, "a stalled node is evicted": stalled, "a large drop is finished later": largeDrop, "refusals": refusals,
	} {
		t.Run(name, func(t *testing.T) { test(t, server, rig.Must(server.NewStore())(t)) })
	}
}

func takeTurns(t *testing.T, _ *rig.Postgres, url string) {
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			d, err := Open(url, nil)
			if err != nil {
				t.Error(err)
				return
			}
			e := engine.New(d)
			defer e.Close()
			for i := range 50 {
				// Only one node may find each of these keys absent.
				if err := e.Update(func(tx *engine.Tx) error {
					if key := fmt.Sprint("once", i); tx.Get(key) == nil {
						tx.Set(key, []byte{1})
						_ = count(tx)
					}
					return count(tx)
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	wantCount(t, start(t, url), "250")
}

func stalled(t *testing.T, _ *rig.Postgres, url string) {
	frozen, other := start(t, url), start(t, url)
	rig.Check(t, other.Update(count))
	locked, thaw, done := make(chan struct{}), make(chan struct{}), make(chan error)
	freeze := sync.OnceFunc(func() {
		close(locked)
		<-thaw
	})
	go func() {
		done <- frozen.Update(func(tx *engine.Tx) error {
			if string(tx.Get("n")) == "1" { // which it learns only under the lock
				freeze()
			}
			return count(tx)
		})
	}()
	<-locked
	err := other.Update(count)
	close(thaw)
	rig.Check(t, err)
	if errors.Is(<-done, engine.ErrUnknown) {
		rig.Check(t, frozen.Update(count))
	}
	wantCount(t, other, "3")
}

func largeDrop(t *testing.T, server *rig.Postgres, url string) {
	e := start(t, url)
	rig.Check(t, e.Update(func(tx *engine.Tx) error {
		for i := range 3 * dropRows {
			tx.Set(fmt.Sprint("h", i), []byte{1})
		}
		return count(tx)
	}))
	rig.Check(t, e.Update(func(tx *engine.Tx) error {
		tx.Drop(engine.Span{From: "h", To: "i"})
		return nil
	}))
	rig.Check(t, server.AwaitSQL("SELECT count(*) = 1 FROM "+schemaOf(url)+".wsrgate_keys"))
	wantCount(t, e, "1")
}

func schemaOf(url string) string { return url[strings.LastIndex(url, "=")+1:] }

func refusals(t *testing.T, server *rig.Postgres, url string) {
	_, err := Open(url+"&synchronous_commit=off", nil)
	wantError(t, err, "synchronous_commit is off")

	e := start(t, url)
	rig.Check(t, server.Set("fsync", "off"))
	_, err = Open(url, nil)
	wantError(t, err, "fsync is off")
	awaitHealth(t, e, false)
	rig.Check(t, server.Set("fsync", "on"))
	awaitHealth(t, e, true)

	rig.Must(server.SQL("UPDATE " + schemaOf(url) + ".wsrgate_head SET schema = 3"))(t)
	_, err = Open(url, nil)
	wantError(t, err, "run a newer wsrgate")
}

func TestANodeOfTheFirstReleaseCannotWriteOnceTheTablesAreUpgraded(t *testing.T) {
	t.Parallel()
	server := rig.ServePostgres(t)
	rig.Check(t, start(t, server.URL).Close())
	const oldCommit = "UPDATE wsrgate_head SET version = version + 1 RETURNING schema"
	rig.Must(server.SQL("ALTER TABLE wsrgate_head RENAME COLUMN commits TO version; UPDATE wsrgate_head SET schema = 1;" + oldCommit))(t)
	rig.Check(t, start(t, server.URL).Update(count))
	_, err := server.SQL(oldCommit)
	wantError(t, err, `column "version"`)
	if schema := rig.Must(server.SQL("SELECT schema FROM wsrgate_head"))(t); schema != "2" {
		t.Errorf("the tables have version %s, which that release would open", schema)
	}
}

// TestACommitThatMissedTheStandbyIsNeverShown follows one from its cancellation to its loss in a failover.
func TestACommitThatMissedTheStandbyIsNeverShown(t *testing.T) {
	t.Parallel()
	primary := rig.ServePostgres(t)
	standby := rig.Must(primary.StartStandby())(t)
	t.Cleanup(func() { rig.Check(t, standby.Close()) })
	writer, reader := start(t, primary.URLWith(standby)), start(t, primary.URLWith(standby))
	rig.Check(t, writer.Update(count))
	rig.Check(t, standby.Crash())

	done := make(chan error)
	go func() { done <- writer.Update(count) }()
	rig.Check(t, primary.AwaitSQL(`SELECT bool_or(pg_cancel_backend(pid)) FROM pg_stat_activity JOIN pg_locks USING (pid)
		WHERE wait_event = 'SyncRep' AND relation = 'wsrgate_keys'::regclass`))
	if err := <-done; !errors.Is(err, engine.ErrUnknown) {
		t.Fatalf("the cancelled commit gave %v", err)
	}
	if seen := rig.Must(primary.SQL("SELECT encode(value, 'escape') FROM wsrgate_keys"))(t); seen != "2" {
		t.Fatalf("the primary shows %s", seen)
	}
	reads := []func() error{
		func() error { _, err := reader.Lookup("n"); return err },
		func() error { return reader.Update(func(tx *engine.Tx) error { tx.Get("n"); return nil }) },
		func() error {
			return writer.View(func(s engine.Snapshot) error { _, err := s.Get("n"); return err })
		},
	}
	for _, read := range reads {
		go func() { done <- read() }()
	}
	for range reads {
		if err := <-done; !errors.Is(err, engine.ErrUnavailable) {
			t.Errorf("a read gave %v", err)
		}
	}
	awaitHealth(t, writer, false)
	awaitHealth(t, reader, false)

	rig.Check(t, errors.Join(primary.Crash(), standby.Start(), standby.Promote()))
	awaitHealth(t, writer, true)
	awaitHealth(t, reader, true)
	wantCount(t, reader, "1")
	rig.Check(t, errors.Join(reader.Update(count), writer.Update(count)))
	wantCount(t, reader, "3")
}

func TestADatabaseThatHasLostCommitsIsRefused(t *testing.T) {
	t.Parallel()
	primary := rig.ServePostgres(t)
	standby := rig.Must(primary.StartStandby())(t)
	t.Cleanup(func() { rig.Check(t, standby.Close()) })
	e := start(t, primary.URLWith(standby))
	rig.Check(t, errors.Join(e.Update(count), primary.Set("synchronous_standby_names", ""), standby.Crash(), e.Update(count)))
	rig.Check(t, errors.Join(primary.Crash(), standby.Start(), standby.Promote()))
	rig.Check(t, rig.Await("the refusal", func() (bool, error) { return errors.Is(e.Health(), errRewound), nil }))
	wantError(t, e.Update(count), "restart this gateway")
	wantCount(t, start(t, standby.URL), "1")
}
