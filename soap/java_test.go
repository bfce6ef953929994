//go:build interop

package soap_test

import (
	"encoding/hex"
	"os/exec"
	"strings"
	"testing"

	"wsrgate/conformance/rig"
	"wsrgate/soap"
)

func TestJapaneseCharsetsAreReadAsJavaReadsThem(t *testing.T) {
	charsets := []string{"Shift_JIS", "Windows-31J", "EUC-JP"}
	printed := rig.Must(exec.Command("java", append([]string{"-XX:TieredStopAtLevel=1", "testdata/Decode.java"}, charsets...)...).Output())(t)
	type code struct{ charset, bytes string }
	java := map[code]string{}
	for line := range strings.Lines(string(printed)) {
		fields := strings.Fields(line)
		java[code{fields[0], string(rig.Must(hex.DecodeString(fields[1]))(t))}] = string(rig.Must(hex.DecodeString(fields[2]))(t))
	}
	compare := func(charset string, bytes ...byte) {
		want, defined := java[code{charset, string(bytes)}]
		if !defined && charset == "Shift_JIS" {
			want, defined = java[code{"Windows-31J", string(bytes)}]
		}
		// The space keeps a pair from being taken for a byte-order mark.
		text, err := soap.ToUTF8(append([]byte(" "), bytes...), charset)
		// Windows's extra characters are taken in EUC-JP too, where Java has none: in row 13, and in rows 89 to 92.
		isExtra := charset == "EUC-JP" && len(bytes) == 2 && (bytes[0] == 0xAD || bytes[0] >= 0xF9 && bytes[0] <= 0xFC)
		if defined && string(text) != " "+want || !defined && !isExtra && err == nil {
			t.Errorf("%s % X: got %+q (%v), and Java has %+q", charset, bytes, text, err, want)
		}
	}
	for _, charset := range charsets {
		for first := range 256 {
			compare(charset, byte(first))
			for second := range 256 {
				compare(charset, byte(first), byte(second))
				if charset == "EUC-JP" {
					compare(charset, 0x8F, byte(first), byte(second))
				}
			}
		}
	}
}
