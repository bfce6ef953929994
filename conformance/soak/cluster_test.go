//go:build interop

package soak_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"wsrgate/conformance"
	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
)

// pastLeases is longer than the lease of a dispatch, which is the longest.
const pastLeases = 17 * time.Second

func serveNodes(t *testing.T, n int, o rig.Options) (nodes []*rig.Gateway) {
	for range n {
		nodes = append(nodes, rig.Serve(t, o))
	}
	return nodes
}

func awaitReady(t *testing.T, g *rig.Gateway, ready bool) {
	t.Helper()
	rig.Check(t, rig.Await(fmt.Sprint("readiness to be ", ready), func() (bool, error) {
		answer, err := g.Do(http.MethodGet, "/readyz", "", nil)
		return (answer.Status == http.StatusOK) == ready, err
	}))
}

func TestClusterThroughKillsAFreezeARestartAndAFailover(t *testing.T) {
	t.Parallel()
	primary := rig.ServePostgres(t)
	standby := rig.Must(primary.StartStandby())(t)
	t.Cleanup(func() { rig.Check(t, standby.Close()) })
	service, peer := newService(t), rig.Serve(t, rig.Options{Config: soak.PeerConfig})
	nodes := serveNodes(t, 3, rig.Options{Config: soak.Config(service.URL, peer.URL), Data: primary.URLWith(standby)})
	// It gives up on a frozen node, which finds those requests waiting when it thaws.
	balancer := rig.NewBalancer(nodes, 500*time.Millisecond)
	defer balancer.Close()
	run := soak.Start(soak.Options{
		URLs: []string{balancer.URL}, PeerURL: peer.URL, Service: service, Routes: append(soak.LocalRoutes(), soak.Transfer), Seed: *seed,
		Senders: 2, Pause: 20 * time.Millisecond,
	})
	progress := func(after string) {
		t.Helper()
		awaitAccepted(t, run, run.Accepted()+50)
		t.Logf("%d accepted after %s", run.Accepted(), after)
	}
	progress("the start")

	for i := range *kills {
		rig.Check(t, nodes[i%len(nodes)].Restart())
		progress("a node was killed")
	}

	rig.Check(t, primary.Crash())
	awaitReady(t, nodes[1], false)
	if answer := post(t, &nodes[1].Client, "direct", soak.Item{Stream: "outage"}, false); !strings.Contains(string(answer.Body), "MessageProcessingFailure") {
		t.Errorf("with the database away: %d %s", answer.Status, answer.Body)
	}
	rig.Check(t, primary.Start())
	progress("the database was restarted")

	rig.Check(t, errors.Join(primary.Crash(), standby.Promote()))
	progress("the standby was promoted")

	frozen := nodes[0].PID()
	thaw := time.After(pastLeases)
	rig.Check(t, syscall.Kill(frozen, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(frozen, syscall.SIGCONT) }() // it is thawed already, unless the test failed
	progress("a node froze")
	<-thaw
	rig.Check(t, syscall.Kill(frozen, syscall.SIGCONT))
	progress("the node thawed")
	for _, g := range nodes {
		awaitReady(t, g, true)
	}
	balance(t, run.Finish())
}

// TestConformanceOfThreeNodes gives the suite, for each gateway that it starts, three behind a balancer.
func TestConformanceOfThreeNodes(t *testing.T) {
	server := rig.ServePostgres(t)
	rig.Must(server.SQL("ALTER SYSTEM SET max_connections = 600"))(t)
	rig.Check(t, errors.Join(server.Crash(), server.Start()))
	var clusters sync.Map // the nodes behind each URL
	root := t.TempDir()
	report := rig.Must(conformance.Run(t.Context(), conformance.Options{
		Launch: func(_ context.Context, config string) (string, func() error, error) {
			data, err := server.NewStore()
			var nodes []*rig.Gateway
			stop := func() (err error) {
				for _, g := range nodes {
					err = errors.Join(err, g.Stop())
				}
				return err
			}
			for err == nil && len(nodes) < 3 {
				var g *rig.Gateway
				dir, errDir := os.MkdirTemp(root, "node-")
				if g, err = rig.Start(dir, rig.Options{Config: config, Data: data}); err == nil {
					nodes = append(nodes, g)
				}
				err = errors.Join(errDir, err)
			}
			if err != nil {
				return "", nil, errors.Join(err, stop())
			}
			balancer := rig.NewBalancer(nodes, rig.Patience)
			clusters.Store(balancer.URL, nodes)
			return balancer.URL, func() error {
				balancer.Close()
				return stop()
			}, nil
		},
		Log: func(url string) (all string) {
			nodes, _ := clusters.Load(url)
			for _, g := range nodes.([]*rig.Gateway) {
				all += g.Log()
			}
			return all
		},
	}))(t)
	var text strings.Builder
	rig.Check(t, report.WriteText(&text))
	if !strings.HasSuffix(text.String(), " 0 failed, 0 declined, 0 skipped\n") {
		t.Fatal(&text)
	}
	t.Log(text.String()[strings.LastIndex(strings.TrimSpace(text.String()), "\n")+1:])
}

func TestAStoreMovesToPostgresAndBack(t *testing.T) {
	t.Parallel()
	const password = "open-sesame"
	server := rig.ServePostgres(t)
	wsrgate := func(args ...string) (string, error) {
		out, err := exec.Command(rig.Must(rig.Binary())(t), args...).CombinedOutput()
		return string(out), err
	}
	g := rig.Serve(t, rig.Options{})
	url := strings.Replace(server.URL, "postgres@", "postgres:"+password+"@", 1)
	for i, data := range []string{url, filepath.Join(t.TempDir(), "data")} {
		item := soak.Item{Stream: "moved", N: i}
		post(t, &g.Client, "inbox", item, true)
		rig.Must(g.Send("inbox", rig.Message{Bytes: []byte(strings.Repeat("\x00\xff"+data[:4], 200_000))}))(t)
		before, file := rig.Must(g.Browse("inbox", ""))(t), filepath.Join(t.TempDir(), "backup")
		for _, args := range [][]string{{"backup", file, "--server", g.URL}, {"restore", file, "--data", data}} {
			if out, err := wsrgate(args...); err != nil {
				t.Fatalf("%s: %v\n%s", args[0], err, out)
			}
		}
		if out, err := wsrgate("restore", file, "--data", data); err == nil || !strings.Contains(out, "already has data") || strings.Contains(out, password) {
			t.Errorf("a second restore: %v\n%s", err, out)
		}
		g = rig.Serve(t, rig.Options{Data: data})
		if !soak.IsAck(post(t, &g.Client, "inbox", item, true)) {
			t.Error("a duplicate drew no Ack")
		}
		if after := rig.Must(g.Browse("inbox", ""))(t); len(after) != 2*(i+1) || !reflect.DeepEqual(before, after) {
			t.Errorf("%d messages were moved, and the %d that arrived differ", len(before), len(after))
		}
		if strings.Contains(g.Log(), password) {
			t.Errorf("the log has the password:\n%s", g.Log())
		}
	}
}

func TestACallerIsAnsweredWhicheverNodeMakesTheCall(t *testing.T) {
	t.Parallel()
	server, service := rig.ServePostgres(t), newService(t)
	nodes := serveNodes(t, 3, rig.Options{Config: fmt.Sprintf("services: {echo: {soap: {url: %q}}}", service.URL+"/echo"), Data: server.URL})
	for n := range 30 {
		item := soak.Item{Stream: "call", N: n}
		answer := rig.Must(nodes[n%3].Do(http.MethodPost, "/services/echo", "text/xml", soak.Reliable(item, false, time.Now().Add(time.Hour), item.Payload())))(t)
		if !soak.IsAck(answer) || !strings.Contains(string(answer.Body), strings.TrimPrefix(item.Payload(), "<item")) {
			t.Fatalf("call %d: %d %s", n, answer.Status, answer.Body)
		}
	}
}
