package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"wsrgate/conformance/rig"
)

// A program is a process that is being measured.
type program struct {
	name    string
	pid     func() int
	profile func(work func() error) error // nil for none
}

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// cpu returns the time that the process has used, or 0 outside Linux.
func (p program) cpu() time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.pid()))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 13 {
		return 0
	}
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * tick
}

// megabytes returns a line of /proc/PID/status.
func (p program) megabytes(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}

// watch runs work, and then waits for the program to fall idle, so that it takes nothing from the next contender.
// It returns the CPU time used in that wait, on compaction and the like, which a rate must be charged with.
func (p program) watch(work func() error) (deferred time.Duration, err error) {
	whole := func() error {
		if err := work(); err != nil {
			return err
		}
		last := p.cpu()
		return rig.Await(p.name+" to fall idle", func() (bool, error) {
			time.Sleep(200 * time.Millisecond)
			used := p.cpu() - last
			last += used
			if used > tick {
				deferred += used
			}
			return used <= tick, nil
		})
	}
	if p.profile != nil {
		err = p.profile(whole)
	} else {
		err = whole()
	}
	return deferred, err
}

// timed returns how long work took, and what it deferred.
func (p program) timed(work func() error) (elapsed, deferred time.Duration, err error) {
	deferred, err = p.watch(func() error {
		start := time.Now()
		defer func() { elapsed = time.Since(start) }()
		return work()
	})
	return elapsed, deferred, err
}

// A child is a peer's process, with a folder of its own.
type child struct {
	*exec.Cmd
	exited chan struct{}
}

// command prepares a child. If its program is missing, the error says how to get it.
func (b *bench) command(install, name string, args ...string) (*child, error) {
	path, err := need(install, name)
	if err != nil {
		return nil, err
	}
	c := &child{exec.Command(path, args...), make(chan struct{})}
	c.Dir, err = os.MkdirTemp(b.dir, filepath.Base(name)+"-")
	return c, err
}

func need(install, name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("%s is missing: run `%s`, or leave its peer out of -peers", name, install)
	}
	return path, nil
}

// spawn runs a child until the benchmark ends.
func (b *bench) spawn(name string, c *child) (program, error) {
	log, err := os.Create(filepath.Join(c.Dir, "output.log"))
	if err != nil {
		return program{}, err
	}
	defer log.Close()
	c.Stderr = log
	if c.Stdout == nil {
		c.Stdout = log
	}
	if err := c.Start(); err != nil {
		return program{}, err
	}
	go func() {
		_ = c.Wait()
		close(c.exited)
	}()
	b.atEnd(func() {
		_ = c.Process.Kill()
		<-c.exited
	})
	return program{name: name, pid: func() int { return c.Process.Pid }}, nil
}

// explain adds the end of a child's output to an error.
func (c *child) explain(err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(filepath.Join(c.Dir, "output.log"))
	return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-4000):])
}

// serve spawns a child, and waits until it listens.
func (b *bench) serve(name string, c *child, addr string) (program, error) {
	p, err := b.spawn(name, c)
	if err != nil {
		return p, err
	}
	return p, c.explain(rig.Await(name+" to listen", func() (bool, error) {
		select {
		case <-c.exited:
			return false, errors.New("it ended")
		default:
			conn, err := net.Dial("tcp", addr)
			return err == nil && conn.Close() == nil, nil
		}
	}))
}

// freeAddr is rig.FreeAddr with the port apart.
func freeAddr() (addr, port string, err error) {
	addr, err = rig.FreeAddr()
	_, port, _ = strings.Cut(addr, ":")
	return addr, port, err
}
