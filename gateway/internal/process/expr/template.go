package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"wsrgate/soap"
)

// A template is XML with placeholders: {path} inserts text, and {copy path} inserts elements.
type template struct {
	literals     []string // the XML before, between and after the placeholders
	placeholders []placeholder
	// hasDefault is set if it declares a default namespace anywhere.
	hasDefault bool
}

type placeholder struct {
	*path
	copies bool
}

// To check a template, each placeholder is replaced by a mark and the result is parsed. XML allows each mark only
// where its placeholder is safe: textMark in text and attribute values, and copyMark only between tags.
const (
	textMark = "\uE000" // a character that no XML name may have
	copyMark = "<wsrgate-copy/>"
)

var (
	braces           = regexp.MustCompile(`\{\{|\}\}|\{(?:"[^"]*"|'[^']*'|[^}"'])*\}|[{}]`)
	defaultNamespace = regexp.MustCompile(`xmlns\s*=`)
	marks            = regexp.MustCompile(textMark + `|<wsrgate-copy[^>]*/>`)
)

func (s Scope) template(source string) (Expr, error) {
	t := &template{hasDefault: defaultNamespace.MatchString(source)}
	var problem error
	marked := braces.ReplaceAllStringFunc(source, func(found string) string {
		switch found {
		case "{{", "}}":
			return found[:1]
		case "{", "}":
			problem = errors.Join(problem, fmt.Errorf("a %s has no partner: write %[1]s%[1]s for the character itself", found))
			return ""
		}
		inside, copies := strings.CutPrefix(strings.TrimSpace(found[1:len(found)-1]), "copy ")
		p, err := s.path(inside)
		t.placeholders, problem = append(t.placeholders, placeholder{p, copies}), errors.Join(problem, err)
		if copies {
			return copyMark
		}
		return textMark
	})
	if problem != nil {
		return nil, problem
	}
	if strings.Contains(marked, "<!") || strings.Contains(marked, "<?") {
		return nil, errors.New("a template holds only elements and text: no declaration, comment or CDATA section")
	}
	// Each outermost element gains the scope's prefixes.
	holder := []byte("<template")
	for _, prefix := range slices.Sorted(maps.Keys(s.Namespaces)) {
		holder = soap.AppendAttr(holder, "xmlns:"+prefix, s.Namespaces[prefix])
	}
	root, err := soap.ParseElement(fmt.Appendf(holder, ">%s</template>", marked))
	if err != nil {
		_, why, _ := strings.Cut(err.Error(), ": ") // the position counts the holder and the marks
		return nil, fmt.Errorf("the template is not well-formed XML: %s", why)
	}
	var whole []byte
	for e := range root.Children() {
		whole = append(whole, e.XML()...)
	}
	t.literals = marks.Split(string(whole), -1)
	if root.Token() != "" || len(t.literals) != len(t.placeholders)+1 {
		return nil, errors.New("a template's text must be inside an element, and cannot hold the character U+E000")
	}
	return t, nil
}

func (t *template) Eval(variables Variables) (Value, error) {
	b := []byte(t.literals[0])
	for i, p := range t.placeholders {
		v, err := p.Eval(variables)
		switch {
		case err != nil:
			return Value{}, err
		case p.copies && v.IsXML():
			b = v.appendXML(b, t.hasDefault)
		case !soap.CanHold(v.String()):
			return Value{}, fmt.Errorf("%.80q gives a character that XML cannot hold", p.source)
		default:
			// An attribute may be in either kind of quotes.
			b = append(b, strings.ReplaceAll(string(soap.Escape(nil, v.String())), "'", "&apos;")...)
		}
		b = append(b, t.literals[i+1]...)
		if len(b) > soap.MaxSize {
			return Value{}, soap.ErrTooLarge
		}
	}
	return XML(b)
}
