package soap_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/soap"
)

// mutate makes up to three small edits, of the kinds that XML is particular about.
func mutate(doc string, random *rand.Rand) string {
	pieces := append(strings.Split(`<>&;"'=/:?!-[] x1#.`, ""), "", "", "", "\n", "\x0C", "\xC3", "\uFFFE", "·", "\u0300", "×", "１", "]]>", "--", "-->", "<!--", "<![CDATA[",
		"?>", "<?", "<?xml ?>", "<a>", "</a>", "<a/>", "&#", "&#xD800;", "&#9;", "&#X41;", "&#x110000;", "xml", "xmlns", "xmlns:", ` x="1"`, ` xmlns:q="urn:p"`, ` q:x=""`, ` xmlns:p=""`)
	for range random.IntN(4) {
		at := random.IntN(len(doc))
		doc = doc[:at] + pieces[random.IntN(len(pieces))] + doc[min(at+random.IntN(2)*random.IntN(4), len(doc)):]
	}
	return doc
}

// checkSkippingAgrees holds the quick way through a payload to the verdict, and the words, of reading every token.
func checkSkippingAgrees(t *testing.T, doc string) (wellFormed bool) {
	t.Helper()
	_, skipped := soap.ParseFragment([]byte(doc))
	_, read := soap.ParseElements([]byte(strings.TrimPrefix(doc, "\uFEFF")))
	if fmt.Sprint(skipped) != fmt.Sprint(read) && !strings.Contains(fmt.Sprint(skipped), "nested deeper") {
		t.Fatalf("%q\n  skipped: %v\n  read: %v", doc, skipped, read)
	}
	return read == nil
}

func TestSkippingAgreesWithReading(t *testing.T) {
	const plain = `<r xmlns:p="urn:p" xmlns:q="urn:p" xmlns:longprefix="urn:l"><p:a x="1" y='/' p:z=">"><b/><b />text that is long` +
		`<longprefix:c q:x="">t</longprefix:c></p:a><d xmlns:s="urn:s"><s:e/></d><a x="1"><a>x</a></a></r>`
	generated, random := rapid.Custom(generatedEnvelope), rand.New(rand.NewPCG(2, 2))
	verdicts := map[bool]int{}
	for seed := range 40_000 {
		doc := plain
		if seed%40 == 0 {
			doc = generated.Example(seed)
		}
		verdicts[checkSkippingAgrees(t, mutate(doc, random))]++
	}
	for _, doc := range []string{`<s:e/>`, `<a p:x="" q:x=""/>`, `<a x="" x=""/>`, `<longprefiy:c/>`} {
		if checkSkippingAgrees(t, strings.Replace(plain, "</r>", doc+"</r>", 1)) {
			t.Errorf("%s was taken", doc)
		}
	}
	if min(verdicts[true], verdicts[false]) < 10_000 {
		t.Errorf("the documents are too one-sided to show anything: %v", verdicts)
	}
}
