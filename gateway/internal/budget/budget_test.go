package budget

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"wsrgate/soap"
)

func newBudget(t *testing.T) *Budget { return New(1<<30, t.TempDir(), func() error { return nil }) }

// fitsNow reserves memory only if there is room without a wait.
func fitsNow(t *testing.T, b *Budget, owner string, size int64) (*Account, bool) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	a := b.Account(owner)
	err := a.Reserve(ended, size)
	if err != nil && !errors.Is(err, ErrExhausted) {
		t.Fatal(err)
	}
	return &a, err == nil
}

func TestOneOwnerLeavesRoomForOthers(t *testing.T) {
	b := newBudget(t)
	var greedy []*Account
	for a, fits := fitsNow(t, b, "greedy", 4<<20); fits; a, fits = fitsNow(t, b, "greedy", 4<<20) {
		greedy = append(greedy, a)
	}
	if _, fits := fitsNow(t, b, "other", 40<<20); !fits {
		t.Errorf("another owner has no room after one took %d shares", len(greedy))
	}
	if _, fits := fitsNow(t, b, "third", 40<<20); fits {
		t.Error("the pool has handed out more than it has")
	}
	if _, fits := fitsNow(t, b, "greedy", 200<<10); !fits {
		t.Error("a small message has to wait for large ones")
	}
	greedy[0].Release()
	if _, fits := fitsNow(t, b, "greedy", 4<<20); !fits {
		t.Error("memory that was given back cannot be had again")
	}
}

func TestTheLargestMessageFitsAndALargerOneIsRefusedInWords(t *testing.T) {
	if largest := newBudget(t).MaxMessage(); largest < soap.MaxWireSize/3*4 {
		t.Errorf("a gibibyte takes only %d bytes, which is less than the largest message as base64", largest)
	}
	for _, limit := range []int64{64 << 20, 256 << 20, 1 << 30} {
		b := New(limit, t.TempDir(), nil)
		a, fits := fitsNow(t, b, "", b.MaxMessage())
		if !fits || b.CheckSize(b.MaxMessage()+1) == nil || b.CheckStored(b.MaxMessage()+1<<20) != nil || b.CheckStored(b.MaxTake()) != nil {
			t.Errorf("limit %d: what is taken and what can be handed out do not agree", limit)
		}
		err := a.Reserve(t.Context(), 4*b.MaxMessage())
		if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "memory limit") {
			t.Errorf("limit %d: got %v", limit, err)
		}
	}
}

func TestBuffersKeepEveryByteWithinTheirShareOfMemory(t *testing.T) {
	dir := t.TempDir()
	b := New(8<<20, dir, func() error { return nil })
	source := rand.NewChaCha8([32]byte{})
	random, account := rand.New(source), b.Account("")
	buffers := map[*Buffer][]byte{}
	for range 200 {
		want := make([]byte, random.IntN(1<<random.IntN(19)))
		_, _ = source.Read(want) // it never fails
		buffer, length := new(account.Buffer()), int64(len(want))
		if random.IntN(2) == 0 {
			length = -1
		}
		if err := buffer.Fill(bytes.NewReader(want), length, 1<<20); err != nil {
			t.Fatal(err)
		}
		buffers[buffer] = want
	}
	if inMemory := b.buffered.Load(); inMemory == 0 || inMemory > b.limit/16 {
		t.Errorf("the buffers have %d bytes in memory", inMemory)
	}
	if names, _ := os.ReadDir(dir); len(names) > 0 {
		t.Errorf("a crash would leave %d files", len(names))
	}
	for buffer, want := range buffers {
		read, errRead := io.ReadAll(buffer.Reader())
		loaded, errLoad := buffer.Load(t.Context(), &account)
		if !bytes.Equal(read, want) || !bytes.Equal(loaded, want) {
			t.Fatalf("%d bytes were read as %d (%v) and loaded as %d (%v)", len(want), len(read), errRead, len(loaded), errLoad)
		}
		buffer.Close()
	}
	account.Release()
	if b.buffered.Load() != 0 || len(b.small.owners) != 0 {
		t.Errorf("%d bytes and %d owners are left", b.buffered.Load(), len(b.small.owners))
	}
}

func TestOnlyIntakeKeepsOffALowDisk(t *testing.T) {
	account := New(8<<20, t.TempDir(), func() error { return errors.New("the disk is low") }).Account("")
	intake, answer, body := account.IntakeBuffer(), account.Buffer(), make([]byte, 512<<10)
	defer answer.Close()
	if err := intake.Keep(body); !errors.Is(err, ErrNoDisk) {
		t.Errorf("intake: got %v", err)
	}
	if err := answer.Keep(body); err != nil {
		t.Errorf("an answer: got %v", err)
	}
}

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	account := newBudget(t).Account("")
	exchange := Exchange{Account: &account, Patience: t.Context()}
	_, err := exchange.Receive(rand.NewChaCha8([32]byte{}), -1, 20<<20)
	if !errors.Is(err, soap.ErrTooLarge) || account.IsReserved() || account.budget.buffered.Load() != 0 {
		t.Errorf("got %v, with %d bytes left in memory", err, account.budget.buffered.Load())
	}
}
