//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
)

// runAxisClient generates stubs from each WSDL, and returns what a program that uses them prints.
func runAxisClient(t *testing.T, class string, locations ...string) string {
	dir, java := t.TempDir(), fromConda(t, "bin/java")
	for _, location := range locations {
		run(t, dir, java, axis.args(t, "org.apache.axis.wsdl.WSDL2Java", "--noWrapped", location)...)
	}
	run(t, dir, fromConda(t, "bin/javac"), "-encoding", "UTF-8", "-d", ".", "-sourcepath", ".", "-Xprefer:source", "-cp", rig.Must(axis())(t),
		abs(t, "testdata/clients/"+class+".java"))
	return run(t, dir, java, axis.args(t, class)...)
}

func TestAxisClientFromOurWSDL(t *testing.T) {
	t.Parallel()
	g := rig.Serve(t, rig.Options{})
	const want = `ack mid:single@axis
browsed 2
<茶> priority 7 n 5
<茶> priority 4 n 5
fault 404
ack mid:numbered@axis
polled up to 0
`
	if got := runAxisClient(t, "AxisClient", g.URL+"/services/Queues?wsdl", g.URL+rig.ReceiverPath("inbox")+"?wsdl"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	for selector, count := range map[string]int{"JMSPriority = 4": 2, "JMSCorrelationID = 'c1' AND n = 5": 1} {
		messages := rig.Must(g.Browse("inbox", selector))(t)
		if len(messages) != count || parse(t, messages[0].Text).Text() != "茶" {
			t.Errorf("%s matches %+v, want %d of what was submitted", selector, messages, count)
		}
	}
}

func TestAxisAsAService(t *testing.T) {
	t.Parallel()
	addr := rig.Must(rig.FreeAddr())(t)
	axis.startOnJava8(t, t.TempDir(), "stock.Main", portOf(t, addr)).await(t, "ready")
	url := "http://" + addr + "/axis/services/Stock"
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(`
queues: {calls: {dispatch: {service: bean, reply_to: replies}, max_deliveries: 1}, replies: {}}
services: {stock: {soap: {wsdl: %q, url: %q}}, bean: {bean: {wsdl: %[1]q, url: %[2]q}}}`, url+"?wsdl", url)})

	t.Run("synchronous", func(t *testing.T) {
		const want = "2 x 茶\n2 x 茶\nall of 茶\n茶 on shelf 3\nsold out: 茶\n"
		if got := runAxisClient(t, "AxisBuyer", g.URL+"/services/stock?wsdl"); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
	t.Run("queued", func(t *testing.T) {
		tea, number := rig.String("tea"), func(n int) rig.Value { return rig.Value{Type: "int", Value: n} }
		for _, c := range []struct {
			method    string
			arguments []rig.Value
			want      string
		}{
			{"count", []rig.Value{tea}, "all of tea"},
			{"count", []rig.Value{tea, number(3)}, "tea on shelf 3"},
			{"reserve", []rig.Value{tea, number(2)}, "<multiRef"},
			{"reserve", []rig.Value{tea, number(200)}, "SoldOut"},
		} {
			rig.Must(g.Send("calls", rig.Message{Stream: c.arguments, Properties: map[string]rig.Value{"CSCServiceOperationName": rig.String(c.method)}}))(t)
			rig.Check(t, g.AwaitDepth("calls", 0))
			replies := rig.Must(g.Receive("replies", rig.Take{}))(t)
			if len(replies) != 1 || !strings.Contains(replies[0].Text, c.want) || !strings.Contains(replies[0].Text, "tea") {
				t.Errorf("%s%v: the replies are %+v, want %s. The dead queue has %+v", c.method, c.arguments, replies, c.want, rig.Must(g.Browse("dead", ""))(t))
			}
			rig.Check(t, g.Ack("replies", replies...))
		}
	})
}
