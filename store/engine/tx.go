package engine

import "slices"

// Writes are what one commit changes.
type Writes struct {
	// Dropped spans are deleted before Keys are written.
	Dropped []Span
	// Keys has each key once, with its last value.
	Keys []Write
	// Gradual lets a backend finish dropping a large span after the commit, or never if its process ends.
	Gradual bool
	// Announced keys are told to the other processes that listen.
	Announced []string
}

// A Write sets a key or, with no Value, deletes it.
type Write struct {
	Key   string
	Value []byte
	// Freed is about how many bytes a deletion frees, if that is known.
	Freed int
	// Fresh promises that the key is not there, which spares a backend the search for it.
	Fresh bool
}

// A Tx reads and writes keys, and sees its own writes. Once a read has failed, the transaction is rolled back whatever
// it goes on to do, and Update returns that error.
type Tx struct {
	get    Getter
	claim  func(bytes int) error
	writes Writes
	index  map[string]int // into writes.Keys
	bytes  int
	hooks  []func()

	undo []overwritten
	err  error
}

type overwritten struct {
	at  int
	was Write
}

func newTx(b Backend) *Tx { return &Tx{claim: b.Claim, index: map[string]int{}} }

func (tx *Tx) reset(get Getter) {
	clear(tx.index)
	clear(tx.writes.Keys)
	clear(tx.hooks)
	clear(tx.undo[:cap(tx.undo)])
	tx.get, tx.bytes, tx.hooks, tx.writes = get, 0, tx.hooks[:0], Writes{Keys: tx.writes.Keys[:0]}
}

// run runs one transaction on top of those before it in the commit.
func (tx *Tx) run(f func(*Tx) error) error {
	keys, dropped, hooks := len(tx.writes.Keys), len(tx.writes.Dropped), len(tx.hooks)
	tx.undo, tx.err = tx.undo[:0], nil
	if err := f(tx); tx.err == nil {
		tx.err = err
	}
	if tx.err == nil {
		return nil
	}
	for _, u := range slices.Backward(tx.undo) {
		tx.writes.Keys[u.at] = u.was
	}
	for _, w := range tx.writes.Keys[keys:] {
		delete(tx.index, w.Key)
	}
	clear(tx.writes.Keys[keys:])
	tx.writes.Keys, tx.writes.Dropped, tx.hooks = tx.writes.Keys[:keys], tx.writes.Dropped[:dropped], tx.hooks[:hooks]
	return tx.err
}

// Get returns a key's value, or nil. The caller must not modify it.
func (tx *Tx) Get(key string) []byte {
	if i, ok := tx.index[key]; ok {
		return tx.writes.Keys[i].Value
	}
	value, err := tx.get(key)
	tx.Fail(err)
	return value
}

// Set gives a key a value, which is not empty and which the caller no longer modifies.
func (tx *Tx) Set(key string, value []byte) { tx.write(Write{Key: key, Value: value}) }

// Insert is Set for a key that has never been used.
func (tx *Tx) Insert(key string, value []byte) { tx.write(Write{Key: key, Value: value, Fresh: true}) }

// Claim fails the transaction unless the backend has room for so many bytes of new data. Whatever stores a payload
// calls it, so that the last of the disk is left to the transactions that hand out and delete messages.
func (tx *Tx) Claim(bytes int) { tx.Fail(tx.claim(bytes)) }

// Delete removes a key. Size is about how large its value is, or 0.
func (tx *Tx) Delete(key string, size int) { tx.write(Write{Key: key, Freed: size}) }

func (tx *Tx) write(w Write) {
	tx.bytes += len(w.Key) + len(w.Value)
	if i, ok := tx.index[w.Key]; ok {
		tx.undo = append(tx.undo, overwritten{i, tx.writes.Keys[i]})
		tx.writes.Keys[i] = w
		return
	}
	tx.index[w.Key] = len(tx.writes.Keys)
	tx.writes.Keys = append(tx.writes.Keys, w)
}

// Drop removes a whole span, though not always at once. It is for keys that
// only a View reads and that nobody needs any more: Get does not see it.
func (tx *Tx) Drop(span Span) {
	tx.writes.Dropped, tx.writes.Gradual = append(tx.writes.Dropped, span), true
}

// Announce tells other processes that they should read a key again. It is only a hint, and is not undone if the
// transaction fails.
func (tx *Tx) Announce(key string) {
	if n := len(tx.writes.Announced); n == 0 || tx.writes.Announced[n-1] != key {
		tx.writes.Announced = append(tx.writes.Announced, key)
	}
}

// Fail has the transaction rolled back and Update return err, unless err is nil.
func (tx *Tx) Fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// After has hook called once the transaction is durable and visible to View,
// in commit order and before Update returns. It must be quick.
func (tx *Tx) After(hook func()) { tx.hooks = append(tx.hooks, hook) }
