package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"wsrgate/soap"
)

// Default returns the configuration of a gateway that has no file.
func Default() *Config {
	c, err := Parse("default", []byte("queues: {inbox: {}}"))
	if err != nil {
		panic(err)
	}
	return c
}

// Load reads a file.
func Load(path string) (*Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse reads a file's content. Paths in it are relative to the file's folder.
func Parse(path string, data []byte) (*Config, error) {
	data, err := soap.ToUTF8(data, "utf-8")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	if valid := strings.ToValidUTF8(text, "\x00"); valid != text {
		line := strings.Count(valid[:strings.IndexByte(valid, 0)], "\n") + 1
		return nil, fmt.Errorf("%s:%d: this is not UTF-8: save the file as UTF-8", path, line)
	}
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, locateWithHint(path, text, err)
	}
	c := &checker{Config: &Config{}, dir: filepath.Dir(path)}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if c.root != nil {
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here, and only one is read", path, doc.Body.GetToken().Position.Line)
		}
		c.root = doc.Body
		if err := yaml.NodeToValue(c.root, c.Config, yaml.Strict()); err != nil {
			return nil, locateWithHint(path, text, err)
		}
	}
	c.check()
	slices.SortStableFunc(c.mistakes, func(a, b *lineError) int { return cmp.Compare(a.line, b.line) })
	var all []error
	for _, m := range c.mistakes {
		all = append(all, locate(path, m))
	}
	if len(all) > 0 {
		return nil, errors.Join(all...)
	}
	return c.Config, nil
}

// locate puts the file's name and the line in front of an error.
func locate(path string, err error) error {
	if e, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s:%w", path, e)
	}
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		return fmt.Errorf("%s:%d: %s", path, e.GetToken().Position.Line, e.GetMessage())
	}
	return fmt.Errorf("%s: %w", path, err)
}

// locateWithHint is like locate, but also points out white space that YAML refuses and an editor does not show: a tab,
// a no-break space from a web page, or a full-width space.
func locateWithHint(path, text string, err error) error {
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		lines, at := strings.Split(text, "\n"), e.GetToken().Position.Line
		for n := max(at, 1); n <= min(at+1, len(lines)); n++ {
			for _, r := range lines[n-1] {
				if r != ' ' && unicode.IsSpace(r) {
					return fmt.Errorf("%w (line %d has the character %U, which looks like a space: use plain spaces)", locate(path, err), n, r)
				}
			}
		}
	}
	return locate(path, err)
}

// A keyPath is the keys that lead to a setting, such as queues, orders, retry.
type keyPath []string

func (p keyPath) at(keys ...string) keyPath { return slices.Concat(p, keys) }

// line returns the line of a setting or, if the file does not have it, of the nearest key that encloses it.
func (c *checker) line(p keyPath) int {
	line, node := 1, c.root
	for _, key := range p {
		if anchor, ok := node.(*ast.AnchorNode); ok {
			node = anchor.Value
		}
		if list, ok := node.(*ast.SequenceNode); ok {
			i := slices.IndexFunc(list.Values, func(item ast.Node) bool { return item.GetToken().Value == key })
			var index int
			if _, err := fmt.Sscan(key, &index); i < 0 && err == nil && index < len(list.Values) {
				i = index
			}
			if i >= 0 {
				node, line = list.Values[i], list.Values[i].GetToken().Position.Line
			}
			continue
		}
		mapping, ok := node.(ast.MapNode)
		if !ok {
			break
		}
		for entries := mapping.MapRange(); entries.Next(); {
			if token := entries.Key().GetToken(); token.Value == key {
				node, line = entries.Value(), token.Position.Line
			}
		}
	}
	return line
}
