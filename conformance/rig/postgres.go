package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// A Postgres is a PostgreSQL server of our own on loopback, run from Debian's package.
type Postgres struct {
	// URL names the database postgres, as its superuser. No password is asked.
	URL string

	bin, dir, port string
	owner          *syscall.Credential // nil unless we are root, as whom PostgreSQL will not run
}

// StartPostgres makes a database cluster in a temporary folder, and waits until it takes connections.
func StartPostgres() (*Postgres, error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(installed) == 0 {
		return nil, errors.New("there is nothing in /usr/lib/postgresql: install Debian's postgresql")
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	p := &Postgres{URL: "postgres://postgres@" + addr + "/postgres?sslmode=disable", bin: installed[len(installed)-1]}
	_, p.port, _ = net.SplitHostPort(addr)
	// Not a test's own folder, which the server's user could not enter.
	if p.dir, err = os.MkdirTemp("", "wsrgate-postgres-"); err != nil {
		return nil, err
	}
	if os.Geteuid() == 0 {
		err = p.handOver()
	}
	if err == nil {
		err = p.run("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
	}
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	return p, nil
}

// ServePostgres starts a server that lasts as long as the test.
func ServePostgres(tb testing.TB) *Postgres {
	tb.Helper()
	p := Must(StartPostgres())(tb)
	tb.Cleanup(func() { Check(tb, p.Close()) })
	return p
}

func (p *Postgres) handOver() error {
	owner, err := user.Lookup("postgres")
	if err != nil {
		return err
	}
	uid, errUID := strconv.Atoi(owner.Uid)
	gid, errGID := strconv.Atoi(owner.Gid)
	p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return errors.Join(errUID, errGID, os.Chown(p.dir, uid, gid))
}

func (p *Postgres) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(p.bin, program), append(args, "--pgdata", filepath.Join(p.dir, "data"))...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		return fmt.Errorf("%s: %w\n%s%s", program, err, out, log)
	}
	return nil
}

// Start runs the server again after Crash, on the same port and data.
func (p *Postgres) Start() error {
	return p.run("pg_ctl", "start", "--wait", "--log=log", "--options=-h 127.0.0.1 -k '' -p "+p.port)
}

// Crash ends the server at once, with no checkpoint and without closing its sessions cleanly. If it is not running, nothing happens.
func (p *Postgres) Crash() error {
	if p.run("pg_ctl", "status") != nil {
		return nil
	}
	return p.run("pg_ctl", "stop", "--wait", "--mode=immediate")
}

// Close ends the server and deletes its data.
func (p *Postgres) Close() error { return errors.Join(p.Crash(), os.RemoveAll(p.dir)) }
