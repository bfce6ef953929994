//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"wsrgate/conformance/rig"
)

func readSample(t *testing.T, path string) string {
	// The samples expire in 2030.
	year := max(2030, time.Now().Year()+1)
	return strings.ReplaceAll(string(rig.Must(os.ReadFile(path))(t)), "2030-", fmt.Sprint(year, "-"))
}

// redirect sends a sample's callbacks to our own peer.
func (p *peer) redirect(sample document) string {
	return regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).ReplaceAllLiteralString(sample.text, p.url)
}

func TestEverySampleIsTaken(t *testing.T) {
	paths := rig.Must(filepath.Glob(shared + "/samples/*/*.xml"))(t)
	if len(paths) == 0 {
		t.Fatal("no samples in " + shared)
	}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, shared+"/samples/"), func(t *testing.T) {
			switch sample := parse(t, readSample(t, path)); {
			case sample.textOf("Header/Request/ReplyPattern/Value") == "Response":
				takeResponseRequest(t, sample)
			case len(sample.blocks("Request")) > 0:
				takeOrderedRequest(t, sample)
			case len(sample.blocks("PollRequest")) > 0:
				takePoll(t, sample)
			default:
				takeReply(t, sample)
			}
		})
	}
}

// wantStored checks that inbox holds n copies of the sample's payload.
func wantStored(t *testing.T, g *rig.Gateway, sample document, n int) {
	t.Helper()
	messages := rig.Must(g.Browse("inbox", ""))(t)
	if len(messages) != n {
		t.Fatalf("inbox holds %d messages, want %d", len(messages), n)
	}
	want := sample.FindElement("Body/*")
	for _, m := range messages {
		if want == nil {
			if m.BodyType != "none" {
				t.Errorf("an empty Body was stored as %+v", m)
			}
		} else if got := parse(t, m.Text); got.Tag != want.Tag || got.NamespaceURI() != want.NamespaceURI() || got.Text() != want.Text() {
			t.Errorf("the payload was stored as %s", m.Text)
		}
	}
}

func takeResponseRequest(t *testing.T, sample document) {
	g := rig.Serve(t, rig.Options{})
	group, number := sample.messageID()
	for range 2 {
		take(t, g, sample.text).wantOutcome(t, group, number, "ack")
	}
	wantStored(t, g, sample, 1)
}

// takeOrderedRequest sends the sample first, and then the numbers below it.
func takeOrderedRequest(t *testing.T, sample document) {
	g, p := serveWithCallbacks(t)
	group, number := sample.messageID()
	take(t, g, p.redirect(sample))
	for n := range number {
		earlier := strings.NewReplacer(fmt.Sprintf(`number="%d"`, number), fmt.Sprintf(`number="%d"`, n), `last="true"`, "")
		take(t, g, earlier.Replace(p.redirect(sample)))
	}
	if sample.FindElement("//ReplyTo") != nil {
		p.awaitOutcome(t, group, number, "ack")
	} else {
		take(t, g, rig.Envelope(pollRequest(group, ""), "")).wantOutcome(t, group, number, "ack")
	}
	wantStored(t, g, sample, number+1)
}

// takePoll first sends one message of each group that the sample asks about.
func takePoll(t *testing.T, sample document) {
	g, p := serveWithCallbacks(t)
	numbers := map[string]int{}
	for _, ref := range sample.FindElements("//RefToMessageIds") {
		group, number := ref.SelectAttrValue("groupId", ""), min(0, numberIn(ref.SelectElement("SequenceNumRange"), "from"))
		numbers[group] = number
		take(t, g, rig.Envelope(request(group, number, "Poll", ""), order))
	}
	answer := take(t, g, p.redirect(sample))
	if sample.FindElement("//ReplyTo") != nil {
		answer = p.await(t, func(document) bool { return true })
	}
	for group, number := range numbers {
		answer.wantOutcome(t, group, number, "ack")
	}
	rig.Check(t, g.AwaitDepth("inbox", len(numbers)))
}

// takeReply has a peer answer six transfers with the sample, changed only to
// name the gateway's group. The messages that it acknowledges must go, and the
// rest be sent again: a reply about a singleton says nothing of numbered ones.
// If the sample also has a fault that blames the sender, the rest must end in the dead queue.
func takeReply(t *testing.T, sample document) {
	const count = 6
	groupID := regexp.MustCompile(`groupId="[^"]*"`)
	p := startPeer(t, func(request string) string {
		return groupID.ReplaceAllLiteralString(sample.text, groupID.FindString(request))
	})
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf(
		"queues: {out: {transfer: {url: %q, qos: exactly_once}, retry: {first: 50ms, max: 100ms}}}", p.url)})
	replies := parse(t, groupID.ReplaceAllLiteralString(sample.text, `groupId="ours"`))
	var want []string
	for n := range count {
		id := rig.Must(g.Send("out", rig.Message{Text: order}))(t)
		if replies.outcome("ours", n) != "ack" {
			want = append(want, id)
		}
	}
	sends := map[int]int{}
	p.await(t, func(d document) bool {
		_, n := d.messageID()
		sends[n]++
		return sends[n] == 3
	})
	queue := "out"
	if sample.faultCode() == "Client" {
		queue = "dead"
	}
	rig.Check(t, g.AwaitDepth(queue, len(want)))
	var left []string
	for _, m := range rig.Must(g.Browse(queue, ""))(t) {
		left = append(left, m.ID)
	}
	if queue == "dead" { // they die in any order
		slices.Sort(left)
		slices.Sort(want)
	}
	if !slices.Equal(left, want) {
		t.Errorf("%s holds %q, want %q", queue, left, want)
	}
}
