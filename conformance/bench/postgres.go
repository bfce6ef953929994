package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"wsrgate/conformance/rig"
)

// onPostgres runs gateways that share a new store. The caller kills them.
func (b *bench) onPostgres(server *rig.Postgres, config string, nodes int) (all []*rig.Gateway, err error) {
	data, err := server.NewStore()
	for err == nil && len(all) < nodes {
		var dir string
		var g *rig.Gateway
		if dir, err = os.MkdirTemp(b.dir, "gateway-"); err != nil {
			break
		}
		if g, err = rig.Start(dir, rig.Options{Config: config, Data: data}); err == nil {
			all = append(all, g)
		}
	}
	return all, err
}

func kill(gateways []*rig.Gateway) {
	for _, g := range gateways {
		g.Kill()
	}
}

// postgres compares intake with what the same server does for clients that each commit one row at a time.
func (b *bench) postgres() error {
	server, err := rig.StartPostgres()
	if err != nil {
		return err
	}
	defer server.Close()
	// There are connections to find for pgbench and four gateways.
	_, err = server.SQL("ALTER SYSTEM SET max_connections = 200")
	if err = errors.Join(err, server.Crash(), server.Start()); err != nil {
		return err
	}
	pgbench, errBench := b.pgbench(server)
	one, errOne := b.onPostgres(server, inboxOnly, 1)
	defer kill(one)
	three, errThree := b.onPostgres(server, inboxOnly, 3)
	defer kill(three)
	if err := errors.Join(errBench, errOne, errThree); err != nil {
		return err
	}
	contenders := []contender{pgbench, spread("wsrgate, 1 node, 64 senders", one), spread("wsrgate, 3 nodes, 64 senders in all", three)}
	for i, c := range contenders {
		// Nobody pays for writing out another's pages.
		contenders[i].round = func(length time.Duration) (float64, error) {
			if _, err := server.SQL("CHECKPOINT"); err != nil {
				return 0, err
			}
			return c.round(length)
		}
	}
	return b.compare(contenders...)
}

// pgbench is given its best case: a prepared statement, and a row that is already in it.
func (b *bench) pgbench(server *rig.Postgres) (contender, error) {
	script := filepath.Join(b.dir, "insert.sql")
	_, err := server.SQL("CREATE TABLE messages (id bigserial PRIMARY KEY, body text NOT NULL)")
	row := order(usualSize + 600)[:usualSize]
	err = errors.Join(err, os.WriteFile(script, []byte("INSERT INTO messages (body) VALUES ('"+strings.ReplaceAll(row, ":", "-")+"');\n"), 0o600))
	tps := regexp.MustCompile(`tps = ([\d.]+)`)
	return contender{"pgbench, one row a transaction, 64 clients", func(length time.Duration) (float64, error) {
		out, err := exec.Command(server.Program("pgbench"), "--no-vacuum", "--protocol=prepared", "--client=64", "--jobs=2",
			fmt.Sprintf("--time=%.0f", max(length.Seconds(), 1)), "--file="+script, server.URL).CombinedOutput()
		found := tps.FindSubmatch(out)
		if err != nil || found == nil {
			return 0, errors.Join(err, errors.New(string(out)))
		}
		return strconv.ParseFloat(string(found[1]), 64)
	}}, err
}

// spread is the usual load, with its senders shared out among nodes.
func spread(name string, nodes []*rig.Gateway) contender {
	return contender{name, func(length time.Duration) (float64, error) {
		before, err := nodes[0].Depth("inbox")
		var acked atomic.Int64
		var loads sync.WaitGroup
		failures, start := make([]error, len(nodes)), time.Now()
		for i, g := range nodes {
			l := load{client: g.Client, path: rig.ReceiverPath("inbox"), senders: (usual.senders + i) / len(nodes), size: usualSize}
			loads.Go(func() {
				n, _, err := l.run(length)
				acked.Add(int64(n))
				failures[i] = err
			})
		}
		loads.Wait()
		rate := float64(acked.Load()) / time.Since(start).Seconds()
		after, errAfter := nodes[0].Depth("inbox")
		if err = errors.Join(err, errAfter, errors.Join(failures...)); err == nil && after-before != int(acked.Load()) {
			err = fmt.Errorf("%d messages were acknowledged, but the queue grew by %d", acked.Load(), after-before)
		}
		return rate, err
	}}
}

// churnTime ends the churn on a machine that is too slow for all of it.
const churnTime = 220 * time.Second

// churn sends, receives and acknowledges as many messages as -backlog says, and reports on each tenth.
// It sends in batches, which leaves the cores to the database. History is off: it grows by design, until its retention.
func (b *bench) churn() error {
	server, err := rig.StartPostgres()
	if err != nil {
		return err
	}
	defer server.Close()
	nodes, err := b.onPostgres(server, inboxOnly+"history: {retention: 0s}\n", 1)
	defer kill(nodes)
	if err != nil {
		return err
	}
	g, text, began := nodes[0], order(usualSize), time.Now()
	data, _ := url.Parse(g.Data)
	var first, rate float64
	for tenth := 1; tenth <= 10; tenth++ {
		start, n := time.Now(), b.backlog/10
		if err := pump(g, n, text); err != nil {
			return err
		}
		if rate = float64(n) / time.Since(start).Seconds(); tenth == 1 {
			first = rate
		}
		size, err := server.SQL(`SELECT pg_size_pretty(sum(pg_total_relation_size(oid))) FROM pg_class
			WHERE relkind = 'r' AND relnamespace = '` + data.Query().Get("search_path") + `'::regnamespace`)
		if err != nil {
			return err
		}
		fmt.Printf("  after %7d messages %7.0f/s  %5.1f%% of the first; tables and indexes %s\n", tenth*n, rate, 100*rate/first, size)
		if elapsed := time.Since(began); tenth < 10 && elapsed+time.Since(start) > churnTime {
			return fmt.Errorf("only %d messages had passed after %v", tenth*n, elapsed.Round(time.Second))
		}
	}
	return nil
}

// pump moves n messages through the queue, by four clients that each send a thousand and then take what is there.
func pump(g *rig.Gateway, n int, text string) error {
	var left, consumed atomic.Int64
	var clients sync.WaitGroup
	var failures [4]error
	left.Store(int64(n))
	for i := range failures {
		clients.Go(func() {
			for failures[i] == nil {
				size := min(left.Add(-1000)+1000, 1000)
				if size <= 0 {
					return
				}
				failures[i] = errors.Join(fill(g, "inbox", int(size), func(int) rig.Message { return rig.Message{Text: text} }), consume(g, &consumed))
			}
		})
	}
	clients.Wait()
	depth, err := g.Depth("inbox")
	if err = errors.Join(err, errors.Join(failures[:]...)); err == nil && (depth != 0 || consumed.Load() != int64(n)) {
		err = fmt.Errorf("of %d messages, %d were consumed and %d are left", n, consumed.Load(), depth)
	}
	return err
}
