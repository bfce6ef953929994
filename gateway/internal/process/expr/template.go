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

// A template is XML with holes: {path} inserts text, and {copy path} inserts elements.
type template struct {
	around []string // one more than the holes
	holes  []hole
	// hasDefault is set if it declares a default namespace anywhere.
	hasDefault bool
}

type hole struct {
	*path
	copies bool
}

// While a template is checked, a hole stands as something that XML allows just where the hole is safe.
const (
	textMark = "\uE000" // not in a name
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
		if t.holes, problem = append(t.holes, hole{p, copies}), errors.Join(problem, err); copies {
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
	if t.around = marks.Split(string(whole), -1); root.Token() != "" || len(t.around) != len(t.holes)+1 {
		return nil, errors.New("a template's text must be inside an element, and cannot hold the character U+E000")
	}
	return t, nil
}

func (t *template) Eval(variables Variables) (Value, error) {
	b := []byte(t.around[0])
	for i, h := range t.holes {
		v, err := h.Eval(variables)
		switch {
		case err != nil:
			return Value{}, err
		case h.copies && v.IsXML():
			b = v.appendXML(b, t.hasDefault)
		case !soap.CanHold(v.String()):
			return Value{}, fmt.Errorf("%.80q gives a character that XML cannot hold", h.source)
		default:
			// An attribute may be in either kind of quotes.
			b = append(b, strings.ReplaceAll(string(soap.Escape(nil, v.String())), "'", "&apos;")...)
		}
		if b = append(b, t.around[i+1]...); len(b) > soap.MaxSize {
			return Value{}, soap.ErrTooLarge
		}
	}
	return XML(b)
}
