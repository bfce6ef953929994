package soap

import "strings"

// A MediaType is the value of a Content-Type header. It is read leniently:
// SOAP stacks leave values such as action=urn:op unquoted, and for those
// mime.ParseMediaType drops every parameter.
type MediaType string

// Type returns the type and subtype, in lower case.
func (m MediaType) Type() string {
	name, _, _ := strings.Cut(string(m), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// IsXML reports whether the type says that its content is XML.
func (m MediaType) IsXML() bool {
	t := m.Type()
	return strings.HasSuffix(t, "/xml") || strings.HasSuffix(t, "+xml")
}

// Param returns the value of a parameter, or "".
func (m MediaType) Param(name string) string {
	_, rest, _ := strings.Cut(string(m), ";")
	for rest != "" {
		end := strings.IndexAny(rest, "=;")
		if end < 0 {
			break
		}
		key, value := strings.TrimSpace(rest[:end]), ""
		rest = rest[end:]
		if rest[0] == '=' {
			value, rest = cutValue(strings.TrimSpace(rest[1:]))
		}
		if strings.EqualFold(key, name) {
			return value
		}
		_, rest, _ = strings.Cut(rest, ";")
	}
	return ""
}

func cutValue(s string) (value, rest string) {
	if !strings.HasPrefix(s, `"`) {
		value, _, _ = strings.Cut(s, ";")
		return strings.Trim(value, " \t'"), s[len(value):]
	}
	var b strings.Builder
	for i := 1; i < len(s); i++ {
		if s[i] == '"' {
			return b.String(), s[i+1:]
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return b.String(), ""
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(s string) string { return `"` + quoter.Replace(s) + `"` }
