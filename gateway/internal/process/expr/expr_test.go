package expr

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wsrgate/soap"
)

const order = `<o:order xmlns:o="urn:shop" xmlns:t="urn:types" id="7">` +
	`<o:line n="1"><item>tea</item><price>2.5</price></o:line>` +
	`<o:line n="2"><item kind="t:Cup"><![CDATA[a<b]]> &amp; c&#13;</item><price>10</price></o:line>` +
	`<品目１>茶</品目１><note>one <b>two</b> three</note></o:order>`

func evaluate(source string, variables Variables) (string, error) {
	scope := Scope{Namespaces: map[string]string{"s": "urn:shop"}, Variables: map[string]bool{"unset": true}}
	for name := range variables {
		scope.Variables[name] = true
	}
	e, err := scope.Compile(source)
	if err != nil {
		return "", err
	}
	v, err := e.Eval(variables)
	if v.IsXML() {
		return string(v.AppendXML(nil)), err
	}
	return v.String(), err
}

func TestTextAndElementsKeepTheirOrder(t *testing.T) {
	mixed, err := XML([]byte(`<p>a<!--><x/>-->b<i n="1" m="2">c</i><?pi <y/>?><b/><![CDATA[<d>]]>&amp;<u/>e</p>`))
	if err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]string{
		`string($p)`:                                "abc<d>&e",
		`count($p/node())`:                          "6",
		`$p/text()[1]`:                              "ab",
		`$p/b/following-sibling::node()[1]`:         "<d>&",
		`count($p/u/preceding-sibling::node())`:     "4",
		`count($p/text()[3]/preceding-sibling::*)`:  "3",
		`local-name($p/text()[2]/..)`:               "p",
		`local-name($p/i/text()/..)`:                "i",
		`concat(count($p/i/@*), $p/i/@m/../text())`: "2c",
	} {
		got, err := evaluate(source, Variables{"p": mixed})
		if got != want || err != nil {
			t.Errorf("%s gave %q (%v), want %q", source, got, err, want)
		}
	}
}

func TestValues(t *testing.T) {
	root, err := XML([]byte(order))
	if err != nil {
		t.Fatal(err)
	}
	variables := Variables{
		"order": root, "lines": {elements: root.elements[0].ChildrenNamed("urn:shop", "line")}, "品名": Text(`it's "$order"`),
		"n": {kind: number, text: "2"}, "no": {kind: boolean, text: "false"},
	}
	const inherited = ` xmlns:o="urn:shop" xmlns:t="urn:types"`
	for source, want := range map[string]string{
		`$order`:                                     order,
		`$order/@id`:                                 "7",
		`$order/s:line[1]/item`:                      "<item" + inherited + ">tea</item>",
		`string($order/line[$n]/item)`:               "a<b & c\r",
		`string($order/line[@n = $n]/price)`:         "10",
		`string($lines[$n]/price)`:                   "10",
		`string($lines[last()]/@n)`:                  "2",
		`count($lines)`:                              "2",
		`count($order/s:item | $order//item)`:        "2",
		`sum($order//price) * $n`:                    "25",
		`$lines/price * 400000000000000000000`:       "1000000000000000000000",
		`$n * $n + 0.5`:                              "4.5",
		`string($order/*[name() = '品目１'])`:           "茶",
		`string($order/note)`:                        "one two three",
		`$order/note/text()[2]`:                      " three",
		`local-name($order)`:                         "order",
		`$no or $unset`:                              "false",
		`not($no) and $lines and $order/@id > 6`:     "true",
		`concat('$n', $品名)`:                          `$nit's "$order"`,
		`$unset/x`:                                   "",
		`<s:a n='{$品名}'>{{{$n}}}{$lines/item}</s:a>`: `<s:a xmlns:s="urn:shop" n='it&apos;s &quot;$order&quot;'>{2}tea</s:a>`,
		`<a xmlns="urn:a">{copy $lines[2]/item}</a>`: `<a xmlns:s="urn:shop" xmlns="urn:a"><item` + inherited + ` xmlns="" kind="t:Cup"><![CDATA[a<b]]> &amp; c&#13;</item></a>`,
		`<a>{copy concat('<', '}')}</a>`:             `<a xmlns:s="urn:shop">&lt;}</a>`,
	} {
		if got, err := evaluate(source, variables); got != want || err != nil {
			t.Errorf("%s\n got %s (%v)\nwant %s", source, got, err, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for source, want := range map[string]string{
		``:                          "is needed",
		`$nobody`:                   "no earlier step sets $nobody",
		`$x/u:a`:                    "prefix u",
		`$x +`:                      "not valid XPath",
		`sold out`:                  "not valid XPath",
		`nothing($x)`:               "not valid XPath",
		`<a>{$x</a>`:                "no partner",
		`<a><b></a>`:                "not well-formed",
		`<{$x}/>`:                   "not well-formed",
		`<a {$x}="1"/>`:             "not well-formed",
		`<a b="{copy $x}"/>`:        "not well-formed",
		`<a><![CDATA[{$x}]]></a>`:   "CDATA",
		`<a/>{$x}`:                  "inside an element",
		`<a>{concat($x, $nul)}</a>`: "cannot hold",
	} {
		if _, err := evaluate(source, Variables{"x": Text("x"), "nul": Text("\x00")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestInsertedTextStaysText(t *testing.T) {
	pieces := []string{"<", ">", "&", `"`, "'", "]]>", "\r", "\n", "\t", " ", "{$x}", "$x", "</a>", "&amp;", "茶", textMark, copyMark}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		out, err := evaluate(`<a b="{$x}" c='{$x}'><d>{$x}</d><e>{copy $x}</e></a>`, Variables{"x": Text(text)})
		if err != nil {
			t.Fatal(err)
		}
		a, err := soap.ParseElement([]byte(out))
		if err != nil || a.Attr("b") != text || a.Attr("c") != text || a.Child("", "d").Text() != text || a.Child("", "e").Text() != text {
			t.Fatalf("%s (%v)", out, err)
		}
	})
}
