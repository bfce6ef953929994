package cli

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"
	"unicode"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
	"wsrgate/gateway/internal/rest"
)

// A shell runs commands against one gateway.
type shell struct {
	*testing.T
	*gatewaytest.Gateway
	stdin string
}

// newShell starts a gateway on the store in a folder, or on a new one if data is "".
func newShell(t *testing.T, data, yaml string) *shell {
	return &shell{T: t, Gateway: gatewaytest.StartWith(t, gatewaytest.Options{Data: data}, yaml)}
}

func runCommand(t *testing.T, stdin string, args ...string) (string, error) {
	var out strings.Builder
	command, err := newParser(t.Context(), strings.NewReader(stdin), &out).Parse(args)
	if err == nil {
		err = command.Run()
	}
	return out.String(), err
}

func (sh *shell) try(args ...string) (string, error) {
	return runCommand(sh.T, sh.stdin, append(args, "--server", sh.URL)...)
}

// prints runs a command whose output must match a pattern, in which a space stands for any.
func (sh *shell) prints(pattern string, args ...string) string {
	sh.Helper()
	out, err := sh.try(args...)
	if err != nil || !regexp.MustCompile("(?s)"+strings.ReplaceAll(pattern, " ", `\s+`)).MatchString(out) {
		sh.Fatalf("%q: %v\n%s\nwant %s", args, err, out, pattern)
	}
	return out
}

func (sh *shell) fails(text string, args ...string) string {
	sh.Helper()
	out, err := sh.try(args...)
	if err == nil || !strings.Contains(err.Error(), text) {
		sh.Errorf("%q: %v, want %q\n%s", args, err, text, out)
	}
	return out
}

// folderOf writes files, each a name and its content.
func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		rig.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	}
	return dir
}

func TestInitWritesAConfigurationThatWorksWithItsExamples(t *testing.T) {
	file := filepath.Join(t.TempDir(), "wsrgate.yaml")
	rig.Must(runCommand(t, "", "init", file))(t)
	if _, err := runCommand(t, "", "init", file); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second init: %v", err)
	}
	text := string(rig.Must(os.ReadFile(file))(t))
	newShell(t, "", text).prints("inbox local 0", "queues")

	hash := strings.TrimSpace(rig.Must(runCommand(t, "\uFEFFpass word\r\n", "hash-password"))(t))
	text = regexp.MustCompile(`(?m)^( *)#(\w|  )`).ReplaceAllString(strings.ReplaceAll(text, "HASH", hash), "$1$2")
	sh := newShell(t, "", text)
	t.Setenv("WSRGATE_PASSWORD", "pass word")
	sh.prints("orders local.*to_partner transfer", "queues", "--user", "operator")
	sh.fails("not an admin", "dead", "--user", "partner")
}

func TestAnOperatorsCommands(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {max_deliveries: 1}, in: {dispatch: {service: s}}}\nservices: {s: {queue: {name: q}}}")
	sh.stdin = "<order/>"
	id := strings.TrimSpace(sh.prints(`^ID:\S+\n$`, "send", "q", "-", "--correlation-id", "4711", "-p", "n:int=5", "-p", "note=a,b"))
	sh.prints(id+" .* ready 4 0 .* 4711", "browse", "q", "-s", "n = 5 AND note = 'a,b'")
	sh.prints("n int 5.*<order/>", "browse", "q", id)
	sh.fails("position 4", "browse", "q", "-s", "n =")
	sh.prints("Paused the intake of q", "pause", "q", "--only", "intake")
	sh.prints(`q local 1 1 0 \S+ intake`, "queues")
	sh.fails("is paused", "send", "q", "-", "--timeout", "1s")
	sh.prints("Resumed", "resume", "q")

	rig.Check(t, sh.Release("q", rig.Must(sh.Receive("q", rig.Take{}))(t)...))
	rig.Check(t, sh.AwaitDepth("dead", 1))
	sh.prints("max_deliveries q 1", "dead")
	sh.prints(id+" q max_deliveries 4711", "dead", "list")
	sh.prints("JMS_WSRGATE_DeadReason.*<order/>", "dead", "show", id)
	sh.prints("state: dead.*accepted.*released.*dead", "history", "4711")
	for _, command := range [][]string{{"dead", "delete"}, {"dead", "redrive", "-s", " "}, {"purge", "dead", "--id", ""}} {
		sh.fails("--all", command...)
	}
	sh.prints("Put back 1 message", "dead", "redrive", "--id", id)
	sh.prints("^<order/>$", "receive", "q")
	sh.prints(id+" .* consumed q", "history", "--queue", "q", "--since", "1h")

	sh.prints("Stopped s", "services", "stop", "s")
	sh.prints("ID:", "send", "in", "-")
	sh.prints("s stopped", "services")
	sh.prints("Started s", "services", "start", "s")
	rig.Check(t, sh.AwaitDepth("q", 1))
	sh.prints(`"count": 1`, "purge", "q", "--all", "--json")
	sh.prints("No transfer queues", "groups", "outgoing")
	sh.fails("does not exist", "groups", "skip", "mid:none", "3")
	sh.fails(`"nowhere" does not exist`, "send", "nowhere", "-")
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\u009b1m\u202e\x7f\r\nforged"
	sh := newShell(t, "", "queues: {q: {}}")
	id := rig.Must(sh.Send("q", rig.Message{Text: text, Properties: map[string]rig.Value{"p": rig.String(text)}, CorrelationID: "a\u202e"}))(t)
	for _, args := range [][]string{{"browse", "q"}, {"browse", "q", id}, {"history"}, {"history", id}, {"browse", "q", "--json"}} {
		out := sh.prints(`\\u202e`, args...)
		if strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%q printed %q", args, out)
		}
		// Only a body, which comes last, may have lines of its own.
		if strings.Contains(strings.TrimSuffix(out, "\nforged\n"), "\nforged") {
			t.Errorf("%q printed a forged line: %q", args, out)
		}
	}
	var page rest.Messages
	if err := json.Unmarshal([]byte(sh.prints("", "receive", "q", "--json")), &page); err != nil || *page.Messages[0].Text != text {
		t.Errorf("the JSON was altered: %+v, %v", page, err)
	}
}

func TestReceiveKeepsWhatItCannotPrint(t *testing.T) {
	sh := newShell(t, "", "queues: {q: {}}")
	rig.Must(sh.Send("q", rig.Message{Text: "<a/>", Attachments: []rig.Attachment{{ContentID: "scan", Bytes: []byte("pdf")}}}))(t)
	closed := rig.Must(os.Create(filepath.Join(t.TempDir(), "out")))(t)
	rig.Check(t, closed.Close())
	command := rig.Must(newParser(t.Context(), iotest.ErrReader(os.ErrClosed), closed).Parse([]string{"receive", "q", "--server", sh.URL}))(t)
	if err := command.Run(); err == nil || !strings.Contains(err.Error(), "stay in the queue") {
		t.Fatal(err)
	}
	sh.prints(`"content_id": "scan"`, "receive", "q", "--wait", "1m")
	rig.Check(t, sh.AwaitDepth("q", 0))
}

func TestCredentialsComeFromFilesAndTheEnvironment(t *testing.T) {
	t.Setenv("CLI_SECRET", "a-password-or-token-of-some-length")
	sh := newShell(t, "", "queues: {q: {}}\nusers: {ann: {password: {env: CLI_SECRET}, admin: true}, job: {token: {env: CLI_SECRET}, queues: {q: [send]}}}")
	file := filepath.Join(folderOf(t, map[string]string{"secret": "\uFEFF" + os.Getenv("CLI_SECRET") + "\r\n"}), "secret")
	sh.fails("needs a password", "queues", "--user", "ann")
	sh.prints("dead", "queues", "--user", "ann", "--password-file", file)
	sh.prints(`PAUSED q local[^\n]*\n$`, "queues", "--token-file", file)

	// The same gateway under another name stands for a partner.
	t.Setenv("WSRGATE_TOKEN", os.Getenv("CLI_SECRET"))
	sh.stdin = "<a/>"
	elsewhere := strings.Replace(sh.URL, "127.0.0.1", "localhost", 1) + rig.ReceiverPath("q")
	sh.fails("--with-credentials", "send", elsewhere, "-", "--timeout", "1s")
	sh.prints("#0", "send", elsewhere, "-", "--with-credentials")
	sh.prints("#0", "send", sh.URL+rig.ReceiverPath("q"), "-")
	sh.prints("q local 2", "queues")

	sh.URL = strings.Replace(sh.URL, "//", "//ann:hidden@", 1)
	if _, err := sh.try("queues"); err == nil || strings.Contains(err.Error(), "hidden") {
		t.Errorf("a password in the URL: %v", err)
	}
}

func TestClientCertificateAndAuthorityAreUsed(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"queues": [{"name": "certificates-%d"}]}`, len(r.TLS.PeerCertificates))
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, zap.NewStdLog(zap.NewNop())
	server.StartTLS()
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: rig.Must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))(t)})
	dir := folderOf(t, map[string]string{"ca.pem": certificate, "client.pem": certificate + string(key)})
	sh := &shell{T: t, Gateway: &gatewaytest.Gateway{Client: rig.Client{URL: server.URL}}}
	sh.fails("certificate", "queues")
	sh.prints("certificates-0", "queues", "--ca", filepath.Join(dir, "ca.pem"))
	sh.prints("certificates-1", "queues", "--ca", filepath.Join(dir, "ca.pem"), "--cert", filepath.Join(dir, "client.pem"))

	// The suite checks its target first, and only a client with a certificate gets as far as this refusal.
	guarded := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	guarded.TLS, guarded.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, server.Config.ErrorLog
	guarded.StartTLS()
	defer guarded.Close()
	for want, flags := range map[string][]string{
		"unknown authority": nil,
		"HTTP 403":          {"--ca", filepath.Join(dir, "ca.pem"), "--cert", filepath.Join(dir, "client.pem")},
	} {
		if _, err := runCommand(t, "", append([]string{"conformance", guarded.URL}, flags...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("conformance %q: %v, want %q", flags, err, want)
		}
	}
}

func TestCompletionOffersCommandsAndQueues(t *testing.T) {
	t.Setenv("WSRGATE_SERVER", newShell(t, "", "queues: {orders: {}}").URL)
	for line, want := range map[string]string{"wsrgate dead red": "redrive\n", "wsrgate browse or": "orders\n", "wsrgate send --orde": "--ordered\n"} {
		t.Setenv("COMP_LINE", line)
		var out strings.Builder
		parser := newParser(t.Context(), strings.NewReader(""), &out)
		parser.Stdout, parser.Exit = &out, func(int) {}
		completeLine(parser)
		if out.String() != want {
			t.Errorf("%s: %q", line, &out)
		}
	}
}
