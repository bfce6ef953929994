package store

import (
	"strings"
	"time"
)

// An IdempotencyKey names a send that its sender may repeat. Each user's keys for each queue are apart from all others.
// With no Key it names nothing, and nothing is remembered under it.
type IdempotencyKey struct {
	User, Queue, Key string
}

func (k IdempotencyKey) name() string { return k.User + "\x00" + k.Queue + "\x00" + k.Key }

// A SendResult is what a send under an idempotency key did.
type SendResult struct {
	// Fingerprint tells a repeat of the request from a different request under the same key.
	Fingerprint string
	IDs         []string
}

// SendResult returns what is remembered under a key.
func (tx *Tx) SendResult(k IdempotencyKey) (r SendResult, found bool) {
	if k.Key == "" {
		return r, false
	}
	stored := tx.Note(NoteIdempotency, k.name())
	lines := strings.Split(string(stored), "\n") // no id holds a line break
	return SendResult{lines[0], lines[1:]}, stored != nil
}

// SetSendResult remembers a result under a key until a time.
func (tx *Tx) SetSendResult(k IdempotencyKey, r SendResult, until time.Time) {
	if k.Key != "" {
		tx.SetNote(NoteIdempotency, k.name(), []byte(strings.Join(append([]string{r.Fingerprint}, r.IDs...), "\n")), until)
	}
}
