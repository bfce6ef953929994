package soap

import (
	"strings"
	"testing"
)

func addressingOf(t *testing.T, header string) (*Addressing, error) {
	t.Helper()
	env, err := Parse(Build(V11, []byte(header), nil))
	if err != nil {
		t.Fatal(err)
	}
	return env.Addressing()
}

func TestAnAnswerIsAddressedInTheVersionOfItsRequest(t *testing.T) {
	for _, space := range []string{Addressing10, Addressing2004} {
		request := func(parameter string) string {
			return `<MessageID xmlns="` + space + `"> urn:a&amp;b </MessageID><ReplyTo xmlns="` + space + `"><Address>` + Anonymous(space) +
				`</Address><ReferenceParameters><env:key xmlns:env="urn:k">` + parameter + `</env:key></ReferenceParameters></ReplyTo>`
		}
		a, err := addressingOf(t, request("7"))
		if err != nil || !a.ReplyTo.IsAnonymous() {
			t.Fatalf("got %+v and %v", a, err)
		}
		header := string(a.Answer("urn:<done>").Append(nil))
		want := Addressing{Namespace: space, Action: "urn:<done>", RelatesTo: "urn:a&b", To: Reference{Address: Anonymous(space)}}
		if got, err := addressingOf(t, header); err != nil || *got != want {
			t.Errorf("got %+v and %v from %s", got, err, header)
		}
		if !strings.Contains(header, ">7</env:key>") || strings.Contains(header, "IsReferenceParameter") != (space == Addressing10) {
			t.Errorf("the reference parameter is wrong in %s", header)
		}
		if _, err := addressingOf(t, request(strings.Repeat("7", maxReferenceSize))); err == nil {
			t.Error("a reference over the limit was taken")
		}
	}
}
