//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"wsrgate/conformance/rig"
)

func TestSQLAdapter(t *testing.T) {
	pg := rig.ServePostgres(t)
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(`
queues: {in: {dispatch: {service: table, reply_to: replies}, max_deliveries: 3, retry: {first: 10ms, max: 50ms}}, replies: {}}
services: {table: {sql: {url: %q, table: public.orders}}}`, pg.URL)})
	query := func(statement string) (result string) {
		t.Helper()
		conn := rig.Must(pgx.Connect(t.Context(), pg.URL))(t)
		defer conn.Close(t.Context())
		if !strings.HasPrefix(statement, "SELECT") {
			rig.Must(conn.Exec(t.Context(), statement))(t)
			return ""
		}
		rig.Check(t, conn.QueryRow(t.Context(), statement).Scan(&result))
		return result
	}
	want := func(statement, want string) {
		t.Helper()
		if got := query(statement); got != want {
			t.Errorf("%s gives %q, want %q", statement, got, want)
		}
	}
	deliver := func(messages ...rig.Message) {
		t.Helper()
		for _, m := range messages {
			rig.Must(g.Send("in", m))(t)
		}
		rig.Check(t, g.AwaitDepth("in", 0))
	}
	const hostile = "茶'); DROP TABLE orders; --"
	deliver(
		rig.Message{CorrelationID: "text", Text: hostile, Properties: map[string]rig.Value{"n": {Type: "int", Value: 5}}},
		rig.Message{CorrelationID: "nul", Text: "a\x00", Properties: map[string]rig.Value{"nul": rig.String("\x00")}},
		rig.Message{CorrelationID: "bytes", Bytes: []byte{0, 255}, Attachments: []rig.Attachment{{ContentID: "a", Bytes: []byte{1}}}},
		rig.Message{CorrelationID: "none", BodyType: "none"})
	want(`SELECT text || (properties->'n'->>'value') FROM orders WHERE correlation_id = 'text' AND bytes IS NULL AND attachments IS NULL`, hostile+"5")
	want(`SELECT body_type || bytes::text FROM orders WHERE correlation_id = 'nul'`, `text\x6100`)
	want(`SELECT bytes::text || (attachments->0->>'bytes') FROM orders WHERE correlation_id = 'bytes'`, `\x00ffAQ==`)
	want(`SELECT count(*)::text FROM orders`, "4")

	// The row is committed, the gateway dies before it hears so, and a consumer takes the row.
	query(`DELETE FROM orders;
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
		CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION stall()`)
	holder := rig.Must(pgx.Connect(t.Context(), pg.URL))(t)
	rig.Must(holder.Exec(t.Context(), `SELECT pg_advisory_lock(1)`))(t)
	rig.Must(g.Send("in", rig.Message{Text: "once"}))(t)
	await := func(statement string) {
		t.Helper()
		rig.Check(t, rig.Await(statement, func() (bool, error) { return query(statement) == "1", nil }))
	}
	await(`SELECT count(*)::text FROM pg_locks WHERE NOT granted`)
	g.Kill()
	rig.Check(t, holder.Close(t.Context()))
	await(`SELECT count(*)::text FROM orders`)
	query(`DELETE FROM orders; DROP TRIGGER stall ON orders; ALTER TABLE orders ADD CHECK (text <> 'refused')`)
	rig.Check(t, g.Restart())
	deliver()
	want(`SELECT count(*)::text FROM orders`, "0")

	deliver(rig.Message{Text: "refused"})
	rig.Check(t, g.AwaitDepth("dead", 1))

	rig.Check(t, pg.Crash())
	for i := range 20 {
		rig.Must(g.Send("in", rig.Message{Text: fmt.Sprint(i)}))(t)
	}
	rig.Check(t, rig.Await("many probes", func() (bool, error) {
		var list struct{ Services []struct{ Failures int } }
		err := g.Call(http.MethodGet, "/api/v1/services", nil, &list)
		return err == nil && list.Services[0].Failures > 20, err
	}))
	rig.Check(t, pg.Start())
	deliver()
	want(`SELECT count(*) || ' ' || count(DISTINCT text) FROM orders`, "20 20")
	rig.Check(t, g.AwaitDepth("dead", 1))
	rig.Check(t, g.AwaitDepth("replies", 0))
}
