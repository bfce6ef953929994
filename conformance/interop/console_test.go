//go:build interop

package interop

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"wsrgate/conformance/rig"
)

const consoleConfig = `
queues:
  inbox: {}
  replies: {}
  orders: {dispatch: {service: orders, reply_to: replies}, max_deliveries: 1}
  to_partner: {transfer: {url: "%[1]s/partner"}}
services:
  orders: {soap: {url: "%[1]s/orders"}}
users:
  operator: {password: {env: CONSOLE_PASSWORD}, admin: true}
  clerk: {password: {env: CONSOLE_PASSWORD}, queues: {inbox: [receive]}}
`

// markup would leave an element of the class "markup" in any page that took it for HTML.
func markup(where string) string { return `<i class="markup" title='` + where + `'>` + where + `</i>` }

func TestConsoleInChromium(t *testing.T) {
	var mended atomic.Bool
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := "<done/>"
		w.Header().Set("Content-Type", "text/xml")
		if r.URL.Path == "/partner" || !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			body = "<s:Fault><faultcode>s:Server</faultcode><faultstring>" + html.EscapeString(markup("fault")) + "</faultstring></s:Fault>"
		}
		fmt.Fprint(w, rig.Envelope("", body))
	}))
	defer remote.Close()
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(consoleConfig, remote.URL), Env: []string{"CONSOLE_PASSWORD=console-password"}})
	g.User, g.Password = "operator", "console-password"
	order := rig.Message{
		Text: "<order>" + markup("payload") + "<note><![CDATA[" + markup("cdata") + "]]></note></order>", CorrelationID: "order-4711", Type: markup("type"),
		Properties: map[string]rig.Value{"from": rig.String(markup("property")), "n": {Type: "long", Value: int64(1<<53 + 1)}},
	}
	id := rig.Must(g.Send("orders", order))(t)
	rig.Must(g.Send("to_partner", order))(t)
	for i := range 60 {
		rig.Must(g.Send("inbox", rig.Message{Text: "plain " + markup("text"), CorrelationID: fmt.Sprint(markup("correlation"), i), Type: fmt.Sprint("t", i%2)}))(t)
	}
	rig.Check(t, g.AwaitDepth("dead", 1))

	tab := startBrowser(t)
	login := func(user string) string { return "http://" + user + ":console-password@" + g.Addr + "/console" }
	tab.do(chromedp.Navigate(login("operator")))
	flow := func(name string, steps func(*testing.T, *browser)) {
		t.Run(name, func(t *testing.T) {
			b := &browser{t, tab.ctx}
			steps(t, b)
			if n := b.eval(`document.querySelectorAll(".markup").length`); n != "0" {
				t.Errorf("%s pieces of a user's markup became elements", n)
			}
		})
	}

	flow("the overview is live", func(t *testing.T, b *browser) {
		b.sees(".tile", "Queued61", "Dead letters1")
		b.sees(".attention", markup("fault"))
		b.sees("td", "orders", markup("fault"))
		rig.Must(g.Send("replies", rig.Message{Text: "x"}))(t)
		b.sees(".tile", "Queued62")
		b.await("the charts", func() bool { return b.eval(`document.querySelectorAll(".plot .line").length`) == "4" })
	})
	flow("the theme switches", func(_ *testing.T, b *browser) {
		const background = "getComputedStyle(document.body).backgroundColor"
		before := b.eval(background)
		b.click("#theme", "")
		b.await("another background", func() bool { return b.eval(background) != before })
	})
	flow("the routes show their health", func(_ *testing.T, b *browser) {
		b.click("nav a", "Routes")
		b.sees(".map .node.service.good", "orders")
		b.sees(".map .node.peer.bad", remote.Listener.Addr().String())
		b.sees(".map .edge", "dispatch", "reply", "transfer")
	})
	flow("one box finds an order", func(_ *testing.T, b *browser) {
		b.enter("#search input", markup("search"))
		b.sees("main", markup("search"), "Nothing in the history")
		b.enter("#search input", " order-4711 ")
		b.sees(".where", "Set aside in the queue dead", "Waiting in the queue to_partner")
		b.sees(".timeline", markup("fault"))
	})
	flow("a message shows its XML, properties and timeline", func(_ *testing.T, b *browser) {
		b.click(".result a", id)
		b.sees("#body", "<order>\n  "+markup("payload")+"\n  <note><![CDATA["+markup("cdata")+"]]></note>\n</order>")
		b.sees("td", markup("property"), "9007199254740993", markup("fault"))
		b.sees("dd", markup("type"))
		b.sees(".timeline b", "accepted\nfailed\ndead")
		b.click("button", "As stored")
		b.sees("pre:not([hidden])", order.Text)
	})
	flow("dead letters are grouped and redriven", func(t *testing.T, b *browser) {
		b.click("nav a", "Dead letters")
		b.sees("tr", "Out of deliveriesorders1", markup("fault"))
		b.click("td button", "Delete")
		b.click("dialog button", "Cancel")
		mended.Store(true)
		b.click("td button", "Redrive")
		b.click("dialog button", "Redrive")
		b.sees("main", "There are no dead letters")
		rig.Check(t, g.AwaitDepth("replies", 2))
	})
	flow("the history is filtered", func(_ *testing.T, b *browser) {
		b.click("nav a", "History")
		b.sees("td", markup("correlation"))
		b.enter("[name=service]", "orders")
		b.sees("tbody", "order-4711repliedorders")
	})
	flow("a queue is browsed, paused and purged", func(t *testing.T, b *browser) {
		b.click("nav a", "Queues")
		b.click("td a", "inbox")
		b.click(".pager a", "Next page")
		b.sees("td", markup("correlation")+"59")
		b.enter("[name=selector]", "JMSType = ")
		b.sees(".problem", "position 11")
		b.enter("[name=selector]", "JMSType = 't1'")
		b.await("30 rows", func() bool { return b.eval(`document.querySelectorAll("tbody tr").length`) == "30" })
		b.click("button", "Delete matching")
		b.click("dialog button", "Delete matching")
		b.sees("main", "No message matches")
		rig.Check(t, g.AwaitDepth("inbox", 30))
		b.click("button", "Pause intake")
		b.sees(".badge", "intake paused")
		if _, err := g.Send("inbox", rig.Message{}); err == nil {
			t.Error("a paused queue took a message")
		}
		b.click("button", "Resume intake")
		b.sees(".badge", "running")
	})
	flow("a gap is skipped", func(t *testing.T, b *browser) {
		for _, number := range []int{0, 3} {
			header := fmt.Sprintf(`<Request xmlns="http://docs.oasis-open.org/wsrm/2004/06/ws-reliability-1.1.xsd">
				<MessageId groupId="mid:1@partner.example"><SequenceNum number="%d"/></MessageId><ExpiryTime>%s</ExpiryTime>
				<ReplyPattern><Value>Poll</Value></ReplyPattern><AckRequested/><DuplicateElimination/><MessageOrder/></Request>`,
				number, time.Now().Add(time.Hour).Format(time.RFC3339))
			rig.Must(g.Do(http.MethodPost, rig.ReceiverPath("inbox"), "text/xml", []byte(rig.Envelope(header, "<a/>"))))(t)
		}
		b.click("nav a", "Groups")
		b.sees(".strip .missing", "1-2")
		b.sees("td", markup("fault"))
		b.click("button", "Skip 1-2")
		b.click("dialog button", "Skip")
		b.sees(".strip .skipped", "1-2")
		rig.Check(t, g.AwaitDepth("inbox", 32))
	})
	flow("a user sees only what its rights allow", func(t *testing.T, b *browser) {
		b.do(chromedp.Navigate(strings.Replace(login("clerk"), "127.0.0.1", "localhost", 1) + "/"))
		b.sees(".tile", "Queued32")
		if text := b.eval("document.querySelector('main').textContent"); strings.Contains(text, "orders") {
			t.Errorf("the clerk sees %s", text)
		}
		b.click("td a", "inbox")
		b.click("td a", "ID:")
		b.sees("#body", "plain "+markup("text"))
		b.click("button", "Delete")
		b.click("dialog button", "Delete")
		b.sees(".toast", "lacks the admin right")
	})
}
