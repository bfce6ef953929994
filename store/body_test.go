package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"testing"

	"wsrgate/store/internal/codec"
	"wsrgate/store/message"
)

func TestABodyIsPackedOnlyWhereThatGainsAndReadsBackTheSame(t *testing.T) {
	noise := make([]byte, 2*minPacked)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var stored [][]byte
	cases := []struct {
		data   []byte
		packed bool
	}{
		{bytes.Repeat([]byte("a"), minPacked-1), false}, {bytes.Repeat([]byte("b"), minPacked), true}, {noise, false},
		{bytes.Repeat([]byte("c"), maxPacked), true}, {bytes.Repeat([]byte("d"), maxPacked+1), false}, {[]byte{packedMark}, false},
	}
	bodyOf := func(data []byte) *message.Body {
		return &message.Body{BodyType: message.Bytes, ContentType: "a/b", Data: data, Action: "urn:a"}
	}
	// All are packed before any is read, since they share scratch space.
	for _, c := range cases {
		one, size := packBody(bodyOf(c.data))
		stored = append(stored, one)
		if size != len(codec.Encode(bodyOf(c.data), 0)) || (len(one) < size) != c.packed {
			t.Errorf("%d bytes are stored in %d, and said to be %d", len(c.data), len(one), size)
		}
	}
	for i, c := range cases {
		if got, err := unpackBody(stored[i]); err != nil || !reflect.DeepEqual(got, bodyOf(c.data)) {
			t.Errorf("%d bytes came back changed: %v", len(c.data), err)
		}
		if _, err := unpackBody(stored[i][:len(stored[i])-1]); !errors.Is(err, codec.ErrDamaged) {
			t.Errorf("%d bytes, cut short: %v", len(c.data), err)
		}
	}
}
