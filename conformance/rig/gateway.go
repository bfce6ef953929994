package rig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Patience bounds every wait: for a start, a stop, an answer or a condition.
const Patience = time.Minute

// Options describe a gateway. The zero value is `wsrgate serve` with no file.
type Options struct {
	Config string   // the YAML text
	Addr   string   // by default a free loopback port
	Data   string   // by default a folder beside the log
	Env    []string // added to ours, each NAME=value
	Binary string   // by default what Binary builds
}

// A Gateway is one `wsrgate serve` across its restarts. Its Client may be
// used at any time; Kill, Stop and Restart are for one goroutine at a time.
type Gateway struct {
	Client
	Options // with the defaults filled in; a change counts from the next Restart

	dir     string
	process *exec.Cmd
	exited  chan struct{}
}

// Start runs a gateway that keeps its files in dir, and waits until it is ready.
func Start(dir string, o Options) (g *Gateway, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if o.Binary == "" {
		if o.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	if o.Addr == "" {
		if o.Addr, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	if o.Data == "" {
		o.Data = filepath.Join(dir, "data")
	}
	g = &Gateway{Client: Client{URL: "http://" + o.Addr}, Options: o, dir: dir}
	if err := g.Restart(); err != nil {
		return nil, err
	}
	return g, nil
}

// Restart kills the process if it still runs, and starts another on the same
// port and data.
func (g *Gateway) Restart() error {
	g.Kill()
	args := []string{"serve", "--listen", g.Addr, "--data", g.Data}
	if g.Config != "" {
		if err := os.WriteFile(g.ConfigFile(), []byte(g.Config), 0o600); err != nil {
			return err
		}
		args = append(args, "--config", g.ConfigFile())
	}
	log, err := os.OpenFile(g.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := exec.Command(g.Binary, args...), make(chan struct{})
	process.Dir, process.Env, process.Stdout, process.Stderr = g.dir, append(os.Environ(), g.Env...), log, log
	if err := process.Start(); err != nil {
		return err
	}
	g.process, g.exited = process, exited
	go func() {
		_ = process.Wait() // ProcessState keeps the outcome
		close(exited)
	}()
	if err := Await("the gateway to be ready", g.ready); err != nil {
		g.Kill()
		return fmt.Errorf("%w\n%s", err, g.Log())
	}
	return nil
}

func (g *Gateway) ready() (bool, error) {
	select {
	case <-g.exited:
		return false, fmt.Errorf("it ended: %s", g.process.ProcessState)
	default:
		return g.Call(http.MethodGet, "/readyz", nil, nil) == nil, nil
	}
}

// Kill ends the process as kill -9 does, and waits until it is gone.
func (g *Gateway) Kill() {
	if g.process != nil {
		_ = g.process.Process.Kill() // fails only if it has ended already
		<-g.exited
		g.process = nil
		http.DefaultClient.CloseIdleConnections()
	}
}

// Stop asks for a graceful shutdown, and reports anything but a clean exit.
// After Kill or Stop it does nothing.
func (g *Gateway) Stop() error {
	if g.process == nil {
		return nil
	}
	defer g.Kill()
	http.DefaultClient.CloseIdleConnections() // a server waits for those that never carried a request
	if err := g.process.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stop the gateway: %w", err)
	}
	select {
	case <-g.exited:
		if !g.process.ProcessState.Success() {
			return fmt.Errorf("the gateway stopped with %s", g.process.ProcessState)
		}
		return nil
	case <-time.After(Patience):
		return errors.New("the gateway did not stop when asked")
	}
}

// PID returns the id of the running process.
func (g *Gateway) PID() int { return g.process.Process.Pid }

// Log returns all that the gateway has printed, over every restart.
func (g *Gateway) Log() string {
	text, err := os.ReadFile(g.logFile())
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// ConfigFile returns the path to which Restart writes Config.
func (g *Gateway) ConfigFile() string { return filepath.Join(g.dir, "wsrgate.yaml") }

func (g *Gateway) logFile() string { return filepath.Join(g.dir, "wsrgate.log") }

// Await polls until done reports true or an error, or Patience runs out.
func Await(what string, done func() (bool, error)) error {
	deadline := time.Now().Add(Patience)
	for range time.Tick(10 * time.Millisecond) {
		if ok, err := done(); err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		} else if ok {
			return nil
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return fmt.Errorf("wait for %s: %w", what, context.DeadlineExceeded)
}
