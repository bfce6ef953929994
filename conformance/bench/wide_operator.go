package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"wsrgate/conformance/rig"
)

func history(t *trial) {
	if !t.filled("queues: {inbox: {}, quiet: {}}") {
		return
	}
	var oldest []rig.Message
	t.do(func() (err error) {
		oldest, err = t.g.Receive("inbox", rig.Take{})
		if len(oldest) != 1 {
			err = errors.Join(err, errors.New("nothing was received"))
		}
		return err
	})
	if t.err != nil {
		return
	}
	const trail = `"events"`
	t.get("the oldest by id", "history?id="+oldest[0].ID, trail, 1)
	t.get("one by correlation id", "history?correlation_id=c-1", trail, 1)
	t.get("the newest five of a queue", "history?queue=inbox&limit=5", trail, 5)
	t.get("a queue that has none", "history?queue=quiet", trail, 0)
	t.get("search, and find", "search?q=c-1", trail, 1)
	t.get("search, and find nothing", "search?q=nothing", trail, 0)
}

func (t *trial) act(work string, n int, path, choice string) {
	t.call(work, n, http.MethodPost, "/api/v1/"+path, choice, fmt.Sprintf(`"count":%d}`, n), 1)
}

func redrive(t *trial) {
	if !t.filled("queues: {inbox: {max_deliveries: 1}}") {
		return
	}
	t.time("receive and release into the dead queue", t.n, func() error {
		for {
			got, err := t.g.Receive("inbox", rig.Take{Max: batchSize})
			if err != nil || len(got) == 0 {
				return err
			}
			if err := t.g.Release("inbox", got...); err != nil {
				return err
			}
		}
	})
	t.holds("dead", t.n)
	t.get("count the dead by reason", "dead", fmt.Sprintf(`"total":%d,`, t.n), 1)
	t.act("redrive", t.n, "dead/redrive", `{"all": true}`)
	t.holds("inbox", t.n)
	t.holds("dead", 0)
}

func purge(t *trial) {
	if !t.filled(inboxOnly) {
		return
	}
	t.act("purge half by selector", t.n/2, "queues/inbox/purge", fmt.Sprintf(`{"selector": "n < %d"}`, t.n/2))
	t.act("purge the rest", t.n-t.n/2, "queues/inbox/purge", `{"all": true}`)
	t.get("browse the empty queue", "queues/inbox/messages", `"id"`, 0)
	t.holds("inbox", 0)
}

// command times the command line, whose output must contain want so many times.
func (t *trial) command(work string, units int, want string, times int, args ...string) {
	t.time(work, units, func() error {
		cmd := exec.Command(t.g.Binary, args...)
		cmd.Dir, cmd.Env = t.dir, append(os.Environ(), "WSRGATE_SERVER="+t.g.URL)
		out, err := cmd.CombinedOutput()
		if got := bytes.Count(out, []byte(want)); err != nil || want != "" && got != times {
			return errors.Join(err, fmt.Errorf("%q came %d times, for %d: %.500s", want, got, times, out))
		}
		return nil
	})
}

func backup(t *trial) {
	if !t.filled(inboxOnly) {
		return
	}
	t.g.Data = filepath.Join(t.dir, "restored")
	t.command("backup", t.n, "", 0, "backup", "saved")
	t.command("restore", t.n, "", 0, "restore", "saved", "--data", t.g.Data)
	t.restart("start on what was restored")
	t.holds("inbox", t.n)
	t.do(func() error { return t.next(func(m rig.Message) bool { return m.Text == numbered(0).Text }) })
}

func commandLine(t *trial) {
	if !t.serve(inboxOnly) {
		return
	}
	folder := filepath.Join(t.dir, "orders")
	t.do(func() error { return os.Mkdir(folder, 0o700) })
	for i := range t.n {
		t.do(func() error {
			return os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".xml")), []byte(numbered(i).Text), 0o600)
		})
	}
	t.command("send a folder to a queue", t.n, "", 0, "send", "inbox", folder)
	t.command("send a folder to a URL", t.n, "", 0, "send", t.g.URL+inbox, folder)
	t.command("send a folder to a URL, in order", t.n, "", 0, "send", t.g.URL+inbox, folder, "--ordered")
	t.holds("inbox", 3*t.n)
	t.command("queues", 1, "inbox", 1, "queues")
	page := min(t.n/10, 1000)
	t.command("browse a tenth as many", page, "ID:", page, "browse", "inbox", "--limit", fmt.Sprint(page))
	t.command("receive a tenth as many", page, "</o:order>", page, "receive", "inbox", "--max", fmt.Sprint(page))
	t.holds("inbox", 3*t.n-page)
}

// console times those calls of the console's pages that no other feature covers. It uses n messages and n/200 queues.
func console(t *trial) {
	config, queues := "queues:\n  inbox: {}\n", t.n/200
	for i := range queues {
		config += fmt.Sprintf("  spare-%d: {}\n", i)
	}
	if !t.filled(config) {
		return
	}
	t.get("the queues", "queues", `"name":"spare-`, queues)
	t.get("one queue", "queues/inbox", fmt.Sprintf(`"depth":%d,`, t.n), 1)
	t.get("the trend", "trend", `"points"`, 1)
	t.get("the routes", "routes", `"nodes"`, 1)
	t.get("a page of messages", "queues/inbox/messages?limit=5&bodies=false", `"correlation_id"`, 5)
	t.get("a page by a selector for the last", fmt.Sprint("queues/inbox/messages?limit=50&bodies=false&selector=n%3D", t.n-1), `"correlation_id"`, 1)
	t.call("the metrics", 1, http.MethodGet, "/metrics", "", fmt.Sprintf(`depth{queue="inbox"} %d`, t.n), 1)
}
