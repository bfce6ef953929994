// Package codectest checks records for the fuzz tests. Whatever goes wrong in it ends the test.
package codectest

import (
	"bytes"
	"errors"
	"testing"

	"wsrgate/store/internal/codec"
)

// Reread decodes any bytes as a T. It returns nil if they are reported as damaged, and otherwise requires the record to be stable once written again.
func Reread[T any, R interface {
	*T
	codec.Record
}](t *testing.T, data []byte) R {
	first, second := R(new(T)), R(new(T))
	err := codec.Decode(data, first)
	if errors.Is(err, codec.ErrDamaged) {
		return nil
	}
	if err != nil {
		t.Fatalf("%T: %v is not reported as damage", first, err)
	}
	written := codec.Encode(first, 0)
	if err := codec.Decode(written, second); err != nil || !bytes.Equal(codec.Encode(second, 0), written) {
		t.Fatalf("%#v was read back as %#v, %v", first, second, err)
	}
	return first
}
