//go:build interop

package service

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/config"
	"wsrgate/store/message"
)

// A database is a PostgreSQL server under test.
type database struct {
	*rig.Postgres
	t *testing.T
}

func newDatabase(t *testing.T) database { return database{rig.ServePostgres(t), t} }

func (d database) run(statements string) {
	d.t.Helper()
	rig.Must(d.SQL(statements))(d.t)
}

func (d database) want(query, want string) {
	d.t.Helper()
	if got := rig.Must(d.SQL(query))(d.t); got != want {
		d.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

func (d database) await(query string) {
	d.t.Helper()
	rig.Check(d.t, d.AwaitSQL(query))
}

// at returns the same server under another URL.
func (d database) at(old, replacement string) database {
	other := *d.Postgres
	other.URL = strings.Replace(d.URL, old, replacement, 1)
	return database{&other, d.t}
}

// adapter has one connection, so that each call meets the session of the call before it.
func (d database) adapter(table string) *sqlAdapter {
	a := rig.Must(newSQL(&config.SQLService{URL: d.URL, Table: table}, 1))(d.t)
	d.t.Cleanup(a.Close)
	return a
}

// createUnindexed makes the tables as wsrgate 0.1.0 did.
func (d database) createUnindexed(table string) {
	d.t.Helper()
	d.run(tablesNamed(table).format(createMessages + `; CREATE TABLE %[2]s (key text PRIMARY KEY, seen_at timestamptz NOT NULL DEFAULT now())`))
}

// insert sends a text, which is also its key.
func (d database) insert(a *sqlAdapter, text string) error {
	m := message.New()
	m.BodyType, m.Data = message.Text, []byte(text)
	_, err := a.Call(d.t.Context(), &Request{Message: m, Key: fmt.Sprintf("%x", text)})
	return err
}

func (d database) insertInBackground(a *sqlAdapter, text string) <-chan error {
	result := make(chan error, 1)
	go func() { result <- d.insert(a, text) }()
	return result
}

func (d database) wantClass(want Class, err error) {
	d.t.Helper()
	if err == nil || AsFailure(err).Class != want {
		d.t.Errorf("got %v, want the class %v", err, want)
	}
}

func TestSQLSucceedsOnlyOnceTheStandbyHasTheRow(t *testing.T) {
	d := newDatabase(t)
	d.run(`ALTER ROLE postgres SET synchronous_commit = local; ALTER ROLE postgres SET client_min_messages = error`)
	standby := database{rig.Must(d.StartStandby())(t), t}
	t.Cleanup(func() { rig.Check(t, standby.Close()) })
	a := d.adapter("orders")
	rig.Check(t, d.insert(a, "first"))
	rig.Check(t, standby.Crash())

	const waiting = ` FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND ltrim(query, E'\n\t') LIKE `
	result := d.insertInBackground(a, "second")
	for _, statement := range []string{`'WITH%'`, `'INSERT%'`} {
		d.await(`SELECT count(*) = 1` + waiting + statement)
		d.run(`SELECT pg_cancel_backend(pid)` + waiting + statement)
	}
	d.wantClass(Unclear, <-result)

	// The retry finds its key, and must wait all the same.
	result = d.insertInBackground(a, "second")
	d.await(`SELECT count(*) = 1` + waiting + `'WITH%'`)
	rig.Check(t, standby.Start())
	rig.Check(t, <-result)
	rig.Check(t, d.Crash())
	rig.Check(t, standby.Promote())
	standby.want(`SELECT string_agg(text, ' ' ORDER BY seq) FROM orders`, "first second")
}

func TestSQLToleratesATriggerThatWarns(t *testing.T) {
	d := newDatabase(t)
	d.createUnindexed("orders")
	d.run(`CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE WARNING 'noted'; RETURN NEW; END$$;
		CREATE TRIGGER by_row AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION warn();
		CREATE TRIGGER by_statement AFTER INSERT ON orders EXECUTE FUNCTION warn()`)
	a := d.adapter("orders")
	rig.Check(t, d.insert(a, "once"))
	rig.Check(t, d.insert(a, "once"))
	d.want(`SELECT count(*) FROM orders`, "1")
}

func TestSQLStaysDurableAcrossAReloadOfTheServer(t *testing.T) {
	d := newDatabase(t)
	d.createUnindexed("orders")
	d.run(`ALTER TABLE orders ADD level text DEFAULT current_setting('synchronous_commit')`)
	a := d.adapter("orders")
	rig.Check(t, d.insert(a, "first"))
	rig.Check(t, d.Set("synchronous_commit", "off"))
	rig.Check(t, d.Set("fsync", "off"))
	for _, a := range []*sqlAdapter{a, d.adapter("orders")} {
		err := d.insert(a, "second")
		d.wantClass(Unavailable, err)
		if !errors.Is(err, errFsyncOff) {
			t.Errorf("got %v", err)
		}
	}
	d.want(`SELECT (SELECT count(*) FROM orders) || ' ' || count(*) FROM orders_keys`, "1 1")
	rig.Check(t, d.Set("fsync", "on"))
	rig.Check(t, d.insert(a, "second"))
	d.want(`SELECT string_agg(text || ' ' || level, ', ' ORDER BY seq) FROM orders`, "first on, second on")
}

func TestSQLConvertsTextToTheDatabasesEncoding(t *testing.T) {
	server := newDatabase(t)
	for encoding, text := range map[string]string{"latin1": "café", "euc_jp": "四次元"} {
		server.run(fmt.Sprintf(`CREATE DATABASE %s ENCODING '%[1]s' TEMPLATE template0`, encoding))
		d := server.at("/postgres?", "/"+encoding+"?")
		a := d.adapter("orders")
		rig.Check(t, d.insert(a, text))
		d.wantClass(Rejected, d.insert(a, "🍵"))
		d.want(`SELECT string_agg(encode(convert_to(text, 'UTF8'), 'hex'), ' ') FROM orders`, fmt.Sprintf("%x", text))
	}
}

func TestSQLFoldsNamesUnlessTheExactTableExists(t *testing.T) {
	d := newDatabase(t)
	rig.Check(t, d.insert(d.adapter("Public.Incoming"), "new"))
	d.want(`SELECT text FROM Incoming JOIN Incoming_keys USING (key)`, "new")

	d.createUnindexed("Legacy")
	rig.Check(t, d.insert(d.adapter("Legacy"), "old"))
	d.want(`SELECT text FROM "Legacy" JOIN "Legacy_keys" USING (key)`, "old")
	d.want(`SELECT count(*) FROM pg_tables WHERE tablename LIKE 'legacy%'`, "0")
}

func (d database) addOldKeys(table string) {
	d.t.Helper()
	d.run(fmt.Sprintf(`INSERT INTO %s_keys SELECT 'old' || n, now() - interval '31 days' FROM generate_series(0, %d) AS n;
		INSERT INTO %[1]s_keys VALUES ('recent', now() - interval '29 days')`, table, 2*deleteBatch))
}

func indexValidity(table string) string {
	return `SELECT coalesce(string_agg(indisvalid::text, ' '), 'none') FROM pg_index WHERE indrelid = '` + table + `_keys'::regclass AND NOT indisprimary`
}

func TestSQLIndexesAndDeletesOldKeys(t *testing.T) {
	d := newDatabase(t)
	longest := strings.Repeat("n", 58)
	rig.Check(t, d.insert(d.adapter(longest), "a"))
	d.want(indexValidity(longest), "true")

	d.createUnindexed("leftover")
	d.addOldKeys("leftover")
	if _, err := d.SQL(`CREATE UNIQUE INDEX CONCURRENTLY ON leftover_keys (seen_at)`); err == nil {
		t.Fatal("the build was meant to fail")
	}
	d.want(indexValidity("leftover"), "false")
	rig.Check(t, d.insert(d.adapter("leftover"), "a"))
	d.await(`SELECT count(*) = 2 FROM leftover_keys`)
	d.want(indexValidity("leftover"), "true")

	d.createUnindexed("granted")
	d.addOldKeys("granted")
	d.run(`CREATE ROLE guest LOGIN; GRANT INSERT ON granted TO guest; GRANT SELECT, INSERT, DELETE ON granted_keys TO guest`)
	a := d.at("postgres@", "guest@").adapter("granted")
	rig.Check(t, d.insert(a, "a"))
	d.await(`SELECT count(*) = 2 FROM granted_keys`)
	d.want(indexValidity("granted"), "none")

	// A retry needs no further right, and its throw-away key goes with the next clean-up.
	rig.Check(t, d.insert(a, "a"))
	d.want(`SELECT count(*) FROM granted_keys`, "3")
	d.await(`SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'advisory'`)
	rig.Check(t, d.insert(d.adapter("granted"), "b"))
	d.await(`SELECT count(*) = 3 AND bool_and(isfinite(seen_at)) FROM granted_keys`)
}

func TestSQLCallsAndCloseDoNotWaitForACleanUpThatIsStuck(t *testing.T) {
	d := newDatabase(t)
	d.createUnindexed("orders")
	d.addOldKeys("orders")
	holder := rig.Must(pgx.Connect(t.Context(), d.URL))(t)
	defer holder.Close(t.Context())
	rig.Must(holder.Exec(t.Context(), `BEGIN; DELETE FROM orders_keys WHERE key = 'old0'`))(t)
	a := d.adapter("orders")
	rig.Check(t, d.insert(a, "first"))
	d.await(`SELECT count(*) = 1 FROM pg_locks WHERE NOT granted`)
	rig.Check(t, d.insert(a, "second"))
	a.Close()
	d.await(`SELECT count(*) = 0 FROM pg_locks WHERE NOT granted`)
	d.want(`SELECT count(*) FROM orders`, "2")
}

func TestSQLClassifiesErrors(t *testing.T) {
	d := newDatabase(t)
	a := d.adapter("orders")
	rig.Check(t, d.insert(a, "first"))
	d.run(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			IF NEW.text = 'terminate' THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
			RAISE USING ERRCODE = NEW.text; END$$;
		CREATE TRIGGER fail BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION fail()`)
	for class, codes := range map[Class]string{
		Unavailable: "08006 25006 28000 3D000 3F000 53100 57014 58030 42501 42P01",
		Rejected:    "22001 23505 23514 54000",
		Failed:      "23503 P0001",
		Unclear:     "40001 42883 XX000 terminate",
	} {
		for code := range strings.FieldsSeq(codes) {
			d.wantClass(class, d.insert(a, code))
		}
	}

	d.run(`ALTER TABLE orders DROP reply_to`)
	d.wantClass(Unavailable, d.insert(d.adapter("orders"), "second"))
	d.run(`DROP TABLE orders`)
	d.wantClass(Unavailable, d.insert(a, "second"))
	rig.Check(t, d.insert(a, "second"))
	d.wantClass(Unavailable, d.insert(d.adapter("missing.orders"), "third"))
	d.wantClass(Unavailable, d.insert(d.at("postgres@", "nobody@").adapter("orders"), "third"))
}
