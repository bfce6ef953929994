package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/wire"
)

func TestOnlyWhatIsAcknowledgedAndKeptCounts(t *testing.T) {
	const ack = `<ReplyRange from="0" to="%d"/>`
	for _, c := range []struct {
		name, answer string
		status, kept int
		want         string
	}{
		{"honest", ack, http.StatusOK, 1, ""},
		{"honest, in chunks", ack + strings.Repeat(" ", 5000), http.StatusOK, 1, ""},
		{"loses", ack, http.StatusOK, 0, "5 messages were acknowledged, but 0 arrived"},
		{"doubles", ack, http.StatusOK, 2, "5 messages were acknowledged, but 10 arrived"},
		{"faults", `<ReplyRange from="0" to="%d" fault="InvalidMessageId"/>`, http.StatusOK, 1, "not acknowledged"},
		{"acknowledges another", `<ReplyRange from="0" to="1%d"/>`, http.StatusOK, 1, "not acknowledged"},
		{"fails", ack, http.StatusInternalServerError, 1, "not acknowledged"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var depth atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				envelope, err := wire.Read(r.Header.Get("Content-Type"), body)
				if err != nil || len(envelope.Problems) > 0 {
					t.Errorf("the load sent %s: %v", body, err)
					return
				}
				depth.Add(int64(c.kept))
				w.WriteHeader(c.status)
				fmt.Fprintf(w, c.answer, envelope.Request.Number)
			}))
			defer server.Close()
			in := endpoint{
				program: program{pid: func() int { return 0 }},
				send:    form{}.to(rig.Client{URL: server.URL}, "inbox").send,
				depth:   func() (int, error) { return int(depth.Load()), nil },
			}
			got, err := in.take(load{senders: 1, size: usualSize, messages: 5}, rig.Patience)
			if c.want == "" && (err != nil || got.acked != 5) || c.want != "" && !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %d messages and %v, want %q", got.acked, err, c.want)
			}
		})
	}
}
