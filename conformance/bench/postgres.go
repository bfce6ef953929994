package main

import (
	"context"
	"errors"
	"fmt"
	"math"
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

// onPostgres runs gateways that share a new store.
func (b *bench) onPostgres(server *rig.Postgres, config string, nodes int) (all []*rig.Gateway, err error) {
	data, err := server.NewStore()
	for err == nil && len(all) < nodes {
		var g *rig.Gateway
		if g, err = b.startWith(rig.Options{Config: config, Data: data}); err == nil {
			all = append(all, g)
		}
	}
	return all, err
}

// postgres compares intake with what the same server does for clients that each commit one row at a time.
func (b *bench) postgres() error {
	server, err := rig.StartPostgres()
	if err != nil {
		return err
	}
	b.atEnd(func() { _ = server.Close() })
	// pgbench and four gateways need more connections than the default allows.
	_, err = server.SQL("ALTER SYSTEM SET max_connections = 200")
	err = errors.Join(err, server.Crash(), server.Start())
	if err != nil {
		return err
	}
	pgbench, errBench := b.pgbench(server)
	one, errOne := b.onPostgres(server, inboxOnly, 1)
	three, errThree := b.onPostgres(server, inboxOnly, 3)
	if err := errors.Join(errBench, errOne, errThree); err != nil {
		return err
	}
	contenders := []contender{pgbench, b.spread("wsrgate, 1 node, 64 senders", one), b.spread("wsrgate, 3 nodes, 64 senders in all", three)}
	for i, c := range contenders {
		// No contender is to be slowed by the writing of pages that the last one left dirty.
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
func (b *bench) spread(name string, nodes []*rig.Gateway) contender {
	in, turn := b.endpoint(name, nodes[0], form{}), 0
	in.send = dialer(func(ctx context.Context) (sender, error) {
		turn++
		return form{}.to(nodes[turn%len(nodes)].Client, "inbox")(ctx)
	}).send
	return in.rate(usual)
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
	b.atEnd(func() { _ = server.Close() })
	nodes, err := b.onPostgres(server, inboxOnly+"history: {retention: 0s}\n", 1)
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
		rate = float64(n) / time.Since(start).Seconds()
		if tenth == 1 {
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
	var left, unlimited, consumed atomic.Int64
	var clients sync.WaitGroup
	var failures [4]error
	left.Store(int64(n))
	unlimited.Store(math.MaxInt32)
	for i := range failures {
		clients.Go(func() {
			for failures[i] == nil {
				size := min(left.Add(-1000)+1000, 1000)
				if size <= 0 {
					return
				}
				failures[i] = errors.Join(fill(g, "inbox", int(size), func(int) rig.Message { return rig.Message{Text: text} }), consume(g, &unlimited, &consumed))
			}
		})
	}
	clients.Wait()
	depth, err := g.Depth("inbox")
	err = errors.Join(err, errors.Join(failures[:]...))
	if err == nil && (depth != 0 || consumed.Load() != int64(n)) {
		err = fmt.Errorf("of %d messages, %d were consumed and %d are left", n, consumed.Load(), depth)
	}
	return err
}
