package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQL runs statements, and returns the first column of the last row that they give.
func (p *Postgres) SQL(statements string) (last string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.URL)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statements).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			last = string(row[0])
		}
	}
	return last, err
}

// AwaitSQL waits until a query gives true.
func (p *Postgres) AwaitSQL(query string) error {
	return Await(query, func() (bool, error) {
		got, err := p.SQL(query)
		return got == "t", err
	})
}

// Set changes a setting of the server, and waits until new sessions have it.
func (p *Postgres) Set(name, value string) error {
	_, errSet := p.SQL("ALTER SYSTEM SET " + name + " = '" + value + "'")
	if _, err := p.SQL("SELECT pg_reload_conf()"); err != nil || errSet != nil {
		return errors.Join(errSet, err)
	}
	return p.AwaitSQL("SELECT current_setting('" + name + "') = '" + value + "'")
}

// NewStore returns the URL of an empty schema.
func (p *Postgres) NewStore() (string, error) {
	schema := "s" + strings.ToLower(rand.Text())
	_, err := p.SQL("CREATE SCHEMA " + schema)
	return p.URL + "&search_path=" + schema, err
}

// Program returns the path of one of PostgreSQL's programs.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

// StartStandby copies the server, and runs the copy as its synchronous standby. The caller closes it.
func (p *Postgres) StartStandby() (*Postgres, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &Postgres{URL: strings.Replace(p.URL, "127.0.0.1:"+p.port, addr, 1), bin: p.bin}
	_, s.port, _ = net.SplitHostPort(addr)
	if s.dir, err = os.MkdirTemp("", "wsrgate-standby-"); err != nil {
		return nil, err
	}
	if p.owner != nil {
		err = s.handOver()
	}
	if err == nil {
		err = s.run("pg_basebackup", "--dbname", p.URL, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	}
	if err == nil {
		err = s.Start()
	}
	if err == nil {
		err = p.Set("synchronous_standby_names", "*")
	}
	if err == nil {
		err = p.AwaitSQL("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Promote makes a standby the primary.
func (p *Postgres) Promote() error { return p.run("pg_ctl", "promote", "--wait") }

// URLWith returns a URL that leads to whichever of the two servers is the primary.
func (p *Postgres) URLWith(other *Postgres) string {
	return strings.Replace(p.URL, ":"+p.port, ":"+p.port+",127.0.0.1:"+other.port, 1)
}
