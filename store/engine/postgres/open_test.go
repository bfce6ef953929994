package postgres

import (
	"net"
	"strings"
	"testing"
)

func TestNoErrorHasThePassword(t *testing.T) {
	// A server of our own that hangs up on everyone.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	for _, url := range []string{
		"user:secret@HOST/db", "user@HOST/db?password=secret", "user:x@secret@HOST/db", "user:1/secret@HOST/db",
		"user:secret?@HOST/db", "user:secret#@HOST/db", "user:secret%zz@HOST/db", "user:secret@HOST/db?sslmode=no",
		"user:secret@HOSTx/db", "user:secret@HOST/db?sslmode=verify-full&sslrootcert=/no/such/file",
	} {
		if _, err := Open("postgres://"+strings.Replace(url, "HOST", l.Addr().String(), 1), nil); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
}
