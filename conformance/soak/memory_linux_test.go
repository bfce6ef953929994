package soak_test

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"wsrgate/conformance/rig"
	"wsrgate/conformance/soak"
)

var megabytes = flag.Int("megabytes", 3, "the size of each large attachment")

// memoryOf returns a line of the process's status, in MiB: VmRSS is what it has now, and VmHWM the most that it has had.
func memoryOf(t *testing.T, g *rig.Gateway, name string) (size int) {
	_, line, _ := strings.Cut(string(rig.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", g.PID())))(t)), name+":")
	rig.Must(fmt.Sscan(line, &size))(t)
	return size >> 10
}

// noise is a sender's attachment, which does not compress.
func noise(sender int) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{byte(sender)}), int64(*megabytes)*1e6)
}

func digest(r io.Reader) string {
	hash := sha256.New()
	if _, err := io.Copy(hash, r); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// sendLarge sends until it has an Ack. Every other sender gives no Content-Length.
func sendLarge(url string, sender int) error {
	item := soak.Item{Stream: "large", N: sender}
	head := "--b\r\nContent-Type: text/xml\r\n\r\n" + string(soak.Reliable(item, false, time.Now().Add(time.Hour), item.Payload())) + "\r\n--b\r\nContent-ID: <a>\r\n\r\n"
	const tail = "\r\n--b--\r\n"
	var last error
	for range 20 {
		request, err := http.NewRequest(http.MethodPost, url, io.MultiReader(strings.NewReader(head), noise(sender), strings.NewReader(tail)))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "multipart/related; boundary=b")
		if sender%2 == 0 {
			request.ContentLength = int64(len(head) + *megabytes*1e6 + len(tail))
		}
		response, err := http.DefaultClient.Do(request)
		last = err
		if err == nil {
			body, _ := io.ReadAll(response.Body) // one that is cut off is no Ack
			_ = response.Body.Close()
			if soak.IsAck(rig.Answer{Status: response.StatusCode, Body: body}) {
				return nil
			}
			last = fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
		}
	}
	return last
}

func TestLargeAnswersFitInAGibibyte(t *testing.T) {
	const consumers = 20
	g := rig.Serve(t, rig.Options{})
	for sender := range consumers {
		rig.Check(t, sendLarge(g.URL+rig.ReceiverPath("inbox"), sender))
	}
	var received sync.Map
	var consuming sync.WaitGroup
	for range consumers {
		consuming.Go(func() {
			taken, err := g.Receive("inbox", rig.Take{Lease: "10m"})
			for try := 0; err != nil && strings.Contains(err.Error(), "try again") && try < 20; try++ {
				taken, err = g.Receive("inbox", rig.Take{Lease: "10m"})
			}
			if err != nil || len(taken) != 1 {
				t.Errorf("got %d messages: %v", len(taken), err)
				return
			}
			received.Store(digest(bytes.NewReader(taken[0].Attachments[0].Bytes)), true)
		})
	}
	consuming.Wait()
	wantAll(t, &received, consumers)
	wantWithinAGibibyte(t, map[string]int{"the answers": memoryOf(t, g, "VmHWM")})
}

// Twenty large messages arrive at once, are transferred to a peer, and wait there until all are dispatched together.
func TestLargeAttachmentsFitInAGibibyte(t *testing.T) {
	const senders = 20
	var received sync.Map
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // without a boundary there is no part
		parts := multipart.NewReader(r.Body, params["boundary"])
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			received.Store(digest(part), true)
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	defer service.Close()
	peer := rig.Serve(t, rig.Options{Config: fmt.Sprintf("queues: {in: {dispatch: {service: s}}}\nservices: {s: {soap: {url: %q}}}", service.URL)})
	g := rig.Serve(t, rig.Options{Config: fmt.Sprintf("queues: {out: {transfer: {url: %q}}}", peer.URL+rig.ReceiverPath("in"))})
	rig.Check(t, peer.Call(http.MethodPost, "/api/v1/services/s/stop", nil, nil))

	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			if err := sendLarge(g.URL+rig.ReceiverPath("out"), sender); err != nil {
				t.Errorf("sender %d: %v", sender, err)
			}
		})
	}
	sending.Wait()
	rig.Check(t, peer.AwaitDepth("in", senders))
	peaks := map[string]int{"intake and transfer": memoryOf(t, g, "VmHWM"), "the peer's intake": memoryOf(t, peer, "VmHWM")}
	rig.Check(t, peer.Call(http.MethodPost, "/api/v1/services/s/start", nil, nil))
	rig.Check(t, peer.AwaitDepth("in", 0))
	peaks["the peer's dispatch"] = memoryOf(t, peer, "VmHWM")

	wantAll(t, &received, senders)
	wantWithinAGibibyte(t, peaks)
}

func wantAll(t *testing.T, received *sync.Map, senders int) {
	for sender := range senders {
		if _, ok := received.Load(digest(noise(sender))); !ok {
			t.Errorf("the attachment of sender %d did not come out whole", sender)
		}
	}
}

func wantWithinAGibibyte(t *testing.T, peaks map[string]int) {
	for what, peak := range peaks {
		t.Logf("%s: at most %d MiB", what, peak)
		if peak >= 1024 {
			t.Errorf("%s needed more than 1 GiB", what)
		}
	}
}
