//go:build interop

package interop

import (
	"strconv"
	"testing"

	"wsrgate/conformance/rig"
)

func TestSandeshaAsSource(t *testing.T) {
	const count = 20
	for protocol, version := range map[string]string{"ws-rm": "Spec_2007_02", "ws-rm-2005": "Spec_2005_02"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			g := rig.Serve(t, rig.Options{})
			network := scripted(t, g.Addr, firstCopies(map[string]fate{"茶 4": requestLost, "茶 9": responseLost}))
			client := sandesha.startOnJava8(t, "", "reliable.Sandesha", "send", network+rig.ReceiverPath("inbox"), version, strconv.Itoa(count))
			client.await(t, "sent")
			wantSequence(t, g, protocol)
			wantOrders(t, client, g, count)
		})
	}
}

func TestSandeshaAsDestination(t *testing.T) {
	addr := rig.Must(rig.FreeAddr())(t)
	journal := sandesha.startOnJava8(t, "", "reliable.Sandesha", "serve", portOf(t, addr))
	transferEntries(t, journal, addr, func(string) string { return "/axis2/services" })
}
