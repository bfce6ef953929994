package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"wsrgate/conformance/rig"
)

const inboxOnly = "queues: {inbox: {}}\n"

// start runs a gateway on a fresh store, until the benchmark ends.
func (b *bench) start(config string) (*rig.Gateway, error) {
	return b.startWith(rig.Options{Config: config})
}

func (b *bench) startWith(o rig.Options) (*rig.Gateway, error) {
	dir, err := os.MkdirTemp(b.dir, "gateway-")
	if err != nil {
		return nil, err
	}
	g, err := rig.Start(dir, o)
	if err == nil {
		b.atEnd(g.Kill)
	}
	return g, err
}

var notInFileName = regexp.MustCompile(`[^\w.]+`)

func (b *bench) program(name string, g *rig.Gateway) program {
	p := program{name: name, pid: g.PID}
	if b.profiles != "" {
		file := filepath.Join(b.profiles, notInFileName.ReplaceAllString(b.name+" "+name, "-")+".prof")
		p.profile = func(work func() error) error { return profile(g.Client, file, work) }
	}
	return p
}

// endpoint returns a gateway's inbox, to which reliable messages are sent in a given form.
func (b *bench) endpoint(name string, g *rig.Gateway, f form) endpoint {
	return endpoint{program: b.program(name, g), send: f.to(g.Client, "inbox").send, depth: depthOf(g, "inbox")}
}

func depthOf(g *rig.Gateway, queue string) func() (int, error) {
	return func() (int, error) { return g.Depth(queue) }
}

// profile saves a gateway's CPU profile of some work. Closing our half of the connection ends the profile when the work ends.
func profile(client rig.Client, file string, work func() error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	conn, headers, err := open(ctx, client)
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, "GET /debug/pprof/profile?seconds=3600 HTTP/1.1\r\n"+headers+"\r\n")
	time.Sleep(20 * time.Millisecond) // nothing says when it has begun
	if err := errors.Join(err, work(), conn.(interface{ CloseWrite() error }).CloseWrite(), conn.SetReadDeadline(time.Now().Add(rig.Patience))); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get the profile: %s %s", response.Status, body)
	}
	return errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(file, body, 0o600))
}

// numbered is the nth message of a backlog, which a selector can tell from the rest.
func numbered(n int) rig.Message {
	return rig.Message{Text: orders(usualSize)[n%payloads], CorrelationID: "c-" + strconv.Itoa(n), Properties: map[string]rig.Value{
		"from": rig.String("四次元太郎"), "n": {Type: "int", Value: n},
	}}
}

// fill puts n messages in a queue, by the JSON API.
func fill(g *rig.Gateway, queue string, n int, message func(i int) rig.Message) error {
	for sent := 0; sent < n; {
		var batch struct {
			Messages []rig.Message `json:"messages"`
		}
		for ; sent < n && len(batch.Messages) < 1000; sent++ {
			batch.Messages = append(batch.Messages, message(sent))
		}
		if err := g.Call(http.MethodPost, "/api/v1/queues/"+queue+"/batch", batch, nil); err != nil {
			return err
		}
	}
	return nil
}
