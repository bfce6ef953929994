package gateway_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"wsrgate/conformance/rig"
	"wsrgate/gateway/internal/gatewaytest"
)

const password = "s3cret-パスワード"

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func TestWithNoUsersOnlyThisMachineIsServed(t *testing.T) {
	g := gatewaytest.Start(t, inbox)
	for _, host := range []string{"localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:8080"} {
		g.Expect(200, "depth", "GET /api/v1/queues/inbox", "", "Host", host, "Origin", "http://"+host)
	}
	for _, header := range [][]string{
		{"Host", "gw.example"}, {"Host", "localhost.gw.example"}, {"X-Forwarded-For", "127.0.0.1"}, {"Forwarded", "for=x"},
		{"Origin", "https://site.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
	} {
		g.Expect(403, "users", "POST /api/v1/queues/inbox/messages", "{}", header...)
		g.Expect(403, "users", postInbox, rig.Envelope("", "<a/>"), header...)
	}
	g.Expect(200, `"depth":0`, "GET /api/v1/queues/inbox", "")
}

func TestListeningElsewhereMakesAnAdminOnce(t *testing.T) {
	g := gatewaytest.Start(t, inbox)
	g.Server.PretendToListenBeyondLoopback()
	rig.Check(t, g.Reload(inbox))
	made := g.Server.TakeAdminPassword()
	rig.Check(t, g.Reload(inbox))
	if again := g.Server.TakeAdminPassword(); len(made) < 20 || again != "" {
		t.Errorf("the passwords were %q and %q", made, again)
	}
	g.Expect(401, "credentials", "GET /api/v1/queues/inbox", "")
	g.Expect(200, "depth", "GET /api/v1/queues/inbox", "", "Authorization", basic("admin", made), "Host", "gw.example")
}

func usernameToken(user, content string) string {
	return `<w:Security xmlns:w="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd" s:mustUnderstand="1">` +
		`<w:UsernameToken><w:Username>` + user + `</w:Username>` + content + `</w:UsernameToken></w:Security>`
}

func passwordDigest(created time.Time) string {
	nonce, at := rand.Text(), created.UTC().Format(time.RFC3339)
	sum := sha1.Sum([]byte(nonce + at + password))
	return fmt.Sprintf(`<w:Password Type="urn:profile#PasswordDigest">%s</w:Password><w:Nonce>%s</w:Nonce>`+
		`<Created xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-utility-1.0.xsd">%s</Created>`,
		base64.StdEncoding.EncodeToString(sum[:]), base64.StdEncoding.EncodeToString([]byte(nonce)), at)
}

func TestCredentials(t *testing.T) {
	t.Setenv("PASSWORD", password)
	hash := rig.Must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost))(t)
	g := gatewaytest.Start(t, fmt.Sprintf(`%susers:
  plain: {password: {env: PASSWORD}, admin: true}
  hashed: {password_hash: %q, admin: true}
  robot: {token_sha256: %x, admin: true}`, inbox, hash, sha256.Sum256([]byte("t0ken"))))
	digest, text := passwordDigest(time.Now()), "<w:Password>"+password+"</w:Password>"
	accepted := 0
	for _, c := range []struct {
		status                int
		authorization, header string
	}{
		{401, "", ""}, {401, basic("hashed", "wrong"), ""}, {202, basic("hashed", password), ""}, {401, basic("hashed", ""), ""},
		{202, basic("plain", password), ""}, {401, basic("robot", ""), ""}, {401, basic(password, "plain"), ""},
		{202, "Bearer t0ken", ""}, {401, "Bearer ", ""},
		{202, "", usernameToken("hashed", text)}, {500, "", usernameToken("robot", "<w:Password/>")},
		{202, "", usernameToken("plain", digest)}, {500, "", usernameToken("plain", digest)},
		{500, "", usernameToken("plain", passwordDigest(time.Now().Add(-time.Hour)))},
	} {
		var headers []string
		if c.authorization != "" {
			headers = []string{"Authorization", c.authorization}
		}
		g.Expect(c.status, map[int]string{500: ":FailedAuthentication<"}[c.status], postInbox, rig.Envelope(c.header, "<a/>"), headers...)
		if c.status == 202 {
			accepted++
		}
	}
	g.Expect(200, fmt.Sprintf(`"depth":%d,`, accepted), "GET /api/v1/queues/inbox", "", "Authorization", "Bearer t0ken")
	stored := g.Expect(200, "", "GET /api/v1/queues/inbox/messages", "", "Authorization", "Bearer t0ken")
	if all := stored + fmt.Sprint(g.Logs.All()); strings.Contains(all, password) || strings.Contains(all, "t0ken") || strings.Contains(all, "UsernameToken") {
		t.Errorf("a credential was stored or logged: %s", all)
	}

	throttled := false
	for i := 0; i < 30 && !throttled; i++ {
		status, _, _ := g.Try("GET /api/v1/queues", "", "Authorization", basic("plain", "guess"))
		throttled = status == http.StatusTooManyRequests
	}
	if !throttled {
		t.Error("guessing was not slowed")
	}
	g.Expect(200, "", "GET /api/v1/queues", "", "Authorization", basic("hashed", password))
}

func TestNamingAServiceOrAReplyQueueNeedsTheRight(t *testing.T) {
	t.Setenv("PASSWORD", password)
	g := gatewaytest.Start(t, `
queues: {mine: {}, theirs: {}}
topics: {news: {subscriptions: {routed: {dispatch: {}}}}}
services: {open: {queue: {name: theirs}}, closed: {queue: {name: theirs}}}
users:
  u: {password: {env: PASSWORD}, queues: {CSCGW1ACPT_RCVQ: [send], mine: [send, receive]}, topics: {news: [send]}, services: {open: [send]}}`)
	as := []string{"Authorization", basic("u", password)}
	for _, to := range []string{"CSCGW1ACPT_RCVQ", "news"} {
		post := "POST /api/v1/queues/" + to + "/messages"
		g.Expect(201, "", post, `{"reply_to": "mine", "properties": {"CSCServiceName": "open"}}`, as...)
		g.Expect(403, `service \"closed`, post, `{"properties": {"CSCServiceName": "closed"}}`, as...)
		g.Expect(403, `queue \"theirs`, post, `{"reply_to": "theirs"}`, as...)
		g.Expect(403, `queue \"theirs`, post, `{"reply_to": "mine", "properties": {"CSCReplyToQueueName": "theirs"}}`, as...)
		named := `<Message xmlns="urn:wsrgate:message:1"><Property name="CSCServiceName">closed</Property></Message>`
		g.Expect(403, "closed", "POST /services/HRMReceiver/"+to, rig.Envelope(reliable("g")+named, ""), as...)
	}
	g.Expect(403, "theirs", "POST /api/v1/queues/mine/ack", `{"send": [{"destination": "theirs"}]}`, as...)
	g.Expect(500, "<status>403<", "POST /services/Queues", rig.Envelope("", `<browse xmlns="urn:wsrgate:queues:1"><queue>theirs</queue></browse>`), as...)
	g.Expect(500, "<status>403<", "POST /services/Queues", rig.Envelope("", `<send xmlns="urn:wsrgate:queues:1"><queue>theirs</queue><message/></send>`), as...)
	for _, list := range []string{"GET /api/v1/queues", "GET /services/"} {
		if got := g.Expect(200, "mine", list, "", as...); strings.Contains(got, "theirs") || strings.Contains(got, "closed") {
			t.Errorf("%s shows %s", list, got)
		}
	}
}

// An authority signs certificates into a folder.
type authority struct {
	t    *testing.T
	dir  string
	cert *x509.Certificate
	key  ed25519.PrivateKey
}

func (a *authority) issue(file, commonName string, life time.Duration) tls.Certificate {
	public, key, _ := ed25519.GenerateKey(nil)
	cert := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, NotAfter: time.Now().Add(life), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	if a.cert == nil {
		cert.IsCA, cert.BasicConstraintsValid, a.cert, a.key = true, true, cert, key
	}
	der := rig.Must(x509.CreateCertificate(rand.Reader, cert, a.cert, public, a.key))(a.t)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: rig.Must(x509.MarshalPKCS8PrivateKey(key))(a.t)})...)
	rig.Check(a.t, os.WriteFile(filepath.Join(a.dir, file), both, 0o600))
	return rig.Must(tls.X509KeyPair(both, both))(a.t)
}

func TestMutualTLSInAndOut(t *testing.T) {
	ca := &authority{t: t, dir: t.TempDir()}
	roots := x509.NewCertPool()
	roots.AddCert(ca.issue("ca.pem", "authority", time.Hour).Leaf)
	ca.issue("server.pem", "server", time.Hour)
	partner, stranger := ca.issue("partner.pem", "partner", time.Hour), ca.issue("stranger.pem", "stranger", time.Hour)
	far := gatewaytest.StartWith(t, gatewaytest.Options{Dir: ca.dir}, inbox+`tls: {cert: server.pem, key: server.pem, client_ca: ca.pem, require_client_cert: true}
users: {partner: {certificate: partner, monitor: true, queues: {inbox: [send, receive]}}}`)
	near := gatewaytest.StartWith(t, gatewaytest.Options{Dir: ca.dir}, `queues: {out: {transfer: {url: "`+far.URL+`/services/HRMReceiver/inbox",
  tls: {ca: ca.pem, cert: partner.pem, key: partner.pem}}}}`)
	present := func(certificates ...tls.Certificate) {
		far.HTTP.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificates}}
	}
	present()
	if status, _, err := far.Try("GET /healthz", ""); err == nil {
		t.Errorf("with no certificate, got %d", status)
	}
	present(stranger)
	far.Expect(401, "", "GET /api/v1/queues/inbox", "")
	present(partner)
	near.Expect(201, "", "POST /api/v1/queues/out/messages", `{"text": "over TLS"}`)
	far.Expect(200, "over TLS", "POST /api/v1/queues/inbox/receive", `{"wait": "30s"}`)

	renewed := ca.issue("server.pem", "renewed", 48*time.Hour).Leaf
	rig.Check(t, rig.Await("the renewed certificate", func() (bool, error) {
		resp, err := far.HTTP.Get(far.URL + "/healthz")
		return err == nil && resp.Body.Close() == nil && resp.TLS.PeerCertificates[0].Equal(renewed), err
	}))
	far.Expect(200, fmt.Sprintf(`server.pem"} %g`, float64(renewed.NotAfter.Unix())), "GET /metrics", "")
}
