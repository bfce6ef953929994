//go:build interop

package interop

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"wsrgate/conformance/rig"
)

// An nginx is a reverse proxy that asks for a password, and whose rules a test changes while it runs.
type nginx struct {
	t                   *testing.T
	dir, addr, upstream string
	process             *os.Process
}

const nginxConfig = `
daemon off; pid nginx.pid; error_log error.log;
events {}
http {
  access_log access.log;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  limit_req_zone $server_port zone=slow:1m rate=5r/s;
  limit_req_status 429;
  server {
    listen %s;
    location / {
      auth_basic shop; auth_basic_user_file users;
      proxy_pass http://%s;
      %s
    }
  }
}`

func startNginx(t *testing.T, upstream string) *nginx {
	// Not the test's own folder, which nginx's workers could not enter.
	n := &nginx{t: t, dir: rig.Must(os.MkdirTemp("", "wsrgate-nginx-"))(t), addr: rig.Must(rig.FreeAddr())(t), upstream: upstream}
	t.Cleanup(func() { rig.Check(t, os.RemoveAll(n.dir)) })
	rig.Check(t, os.Chmod(n.dir, 0o755))
	n.setPassword("right")
	n.setRule("")
	cmd := exec.Command("/usr/sbin/nginx", "-p", n.dir, "-c", "nginx.conf", "-e", "error.log")
	rig.Check(t, cmd.Start())
	n.process = cmd.Process
	t.Cleanup(func() {
		rig.Check(t, cmd.Process.Signal(syscall.SIGTERM))
		rig.Check(t, cmd.Wait())
	})
	rig.Check(t, rig.Await("nginx to listen", func() (bool, error) {
		conn, err := net.Dial("tcp", n.addr)
		return err == nil && conn.Close() == nil, nil
	}))
	return n
}

func (n *nginx) write(name, text string) {
	path := filepath.Join(n.dir, name)
	rig.Check(n.t, os.WriteFile(path+".new", []byte(text), 0o644))
	rig.Check(n.t, os.Rename(path+".new", path))
}

func (n *nginx) setPassword(password string) { n.write("users", "gateway:{PLAIN}"+password+"\n") }

func (n *nginx) setRule(rule string) {
	n.write("nginx.conf", fmt.Sprintf(nginxConfig, n.addr, n.upstream, rule))
	if n.process != nil {
		rig.Check(n.t, n.process.Signal(syscall.SIGHUP))
	}
}

// awaitStatus waits until nginx has answered so many calls with a status.
func (n *nginx) awaitStatus(status, times int) {
	n.t.Helper()
	rig.Check(n.t, rig.Await(fmt.Sprint("nginx to answer ", status), func() (bool, error) {
		log, err := os.ReadFile(filepath.Join(n.dir, "access.log"))
		return strings.Count(string(log), fmt.Sprintf(`" %d `, status)) >= times, err
	}))
}

// TestAnOrderedStreamThroughTroubles uses the default retry and max_deliveries, so it waits out a real backoff.
func TestAnOrderedStreamThroughTroubles(t *testing.T) {
	t.Parallel()
	const total, poison = 2000, 1700
	addr := rig.Must(rig.FreeAddr())(t)
	shop, proxy := serve(t, "shop.Main", addr), startNginx(t, addr)
	bus := rig.Serve(t, rig.Options{Env: []string{"SHOP_PASSWORD=right"}, Config: fmt.Sprintf(`
queues: {orders: {dispatch: {service: shop, reply_to: replies}}, replies: {}}
services: {shop: {soap: {url: "http://%[1]s/orders", wsdl: "http://%[1]s/orders?wsdl", username: gateway, password: {env: SHOP_PASSWORD}}}}`, proxy.addr)})
	sender := rig.Serve(t, rig.Options{Config: fmt.Sprintf("queues: {out: {transfer: {url: %q, qos: in_order}}}", bus.URL+rig.ReceiverPath("orders"))})

	// Each trouble begins once the service has answered some of another 400 messages.
	sent := 0
	sendMore := func() {
		var batch []rig.Message
		for ; len(batch) < total/5; sent++ {
			quantity := "1"
			if sent == poison {
				quantity = "<unexpected/>" // the stack answers with a Client fault
			}
			text := fmt.Sprintf(`<s:place xmlns:s="urn:shop"><item>item %d</item><quantity>%s</quantity></s:place>`, sent, quantity)
			batch = append(batch, rig.Message{CorrelationID: fmt.Sprint(sent), Text: text})
		}
		rig.Check(t, sender.Call(http.MethodPost, "/api/v1/queues/out/batch", map[string][]rig.Message{"messages": batch}, nil))
	}
	awaitProgress := func() {
		rig.Check(t, rig.Await("replies", func() (bool, error) {
			depth, err := bus.Depth("replies")
			return depth > sent-total/5, err
		}))
		sendMore()
	}
	sendMore()
	awaitProgress()
	shop.kill()
	proxy.awaitStatus(http.StatusBadGateway, 1)
	serve(t, "shop.Main", addr)

	awaitProgress()
	proxy.setPassword("changed")
	proxy.awaitStatus(http.StatusUnauthorized, 15)
	proxy.setPassword("right")

	awaitProgress()
	proxy.setRule("limit_req zone=slow;")
	sendMore()
	proxy.awaitStatus(http.StatusTooManyRequests, 15)
	proxy.setRule("")

	rig.Check(t, bus.AwaitDepth("replies", total-1))
	rig.Check(t, bus.AwaitDepth("orders", 0))
	next := 0
	for _, reply := range rig.Must(bus.Browse("replies", ""))(t) {
		if next == poison {
			next++
		}
		if reply.CorrelationID != fmt.Sprint(next) || parse(t, reply.Text).textOf("return") != fmt.Sprint("1 x item ", next) {
			t.Fatalf("in the place of the reply to %d: %+v", next, reply)
		}
		next++
	}
	if dead := rig.Must(bus.Browse("dead", ""))(t); next != total || len(dead) != 1 || dead[0].CorrelationID != fmt.Sprint(poison) {
		t.Errorf("the replies end at %d, and the dead queue has %+v", next, dead)
	}
}
