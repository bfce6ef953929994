package store

import (
	"bytes"
	"errors"

	"wsrgate/store/engine"
	"wsrgate/store/internal/codec"
	"wsrgate/store/internal/format1"
	"wsrgate/store/internal/keys"
)

// An Inventory describes a store in any format from its keys, such as those of a backup. The zero Inventory has seen none.
type Inventory struct {
	// Messages counts those in queues, and those held behind a gap in their group.
	Messages     uint64
	format, meta []byte
}

// Add takes one key and its value.
func (inv *Inventory) Add(key, value []byte) {
	switch string(key[:1]) {
	case keys.Record, keys.Held:
		inv.Messages++
	case keys.Format:
		inv.format = bytes.Clone(value)
	case keys.Meta:
		inv.meta = bytes.Clone(value)
	}
}

// StoreID returns the id of the store in a backup, or an error if this release cannot read that.
func (inv *Inventory) StoreID() (string, error) {
	format, err := parseFormat("backup", inv.format)
	stored := inv.meta
	if format == 1 {
		stored, err = format1.Convert(keys.Meta, stored)
	}
	if err != nil {
		return "", err
	}
	var m meta
	err = codec.Decode(stored, &m)
	return m.ID, codec.AtKey(keys.Meta, err)
}

// CountMessages returns how many messages a backend holds. Unlike Open it needs no layout, and changes nothing.
func CountMessages(backend engine.Backend) (uint64, error) {
	var inv Inventory
	add := func(key, value []byte) bool {
		inv.Add(key, value)
		return true
	}
	err := backend.View(func(snap engine.Snapshot) error {
		inv = Inventory{}
		return errors.Join(snap.Scan(keys.Under(keys.Record), add), snap.Scan(keys.Under(keys.Held), add))
	})
	return inv.Messages, err
}
