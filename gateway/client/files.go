package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"wsrgate/soap"
	"wsrgate/store/message"
)

// Files are messages to be sent, each read only when its turn comes.
type Files struct {
	// Names are in the order of sending.
	Names []string

	header Message
	piped  map[string][]byte // the content of stdin and of pipes, which cannot be read twice
	// fileWithHops names a file whose message has a hop count, which the JSON API cannot carry, or is empty.
	fileWithHops string
}

// OpenFiles lists the files to send. A path is a file, a folder whose files are taken in the order of their names, or "-" for stdin.
// Each file becomes the body of a copy of header. A SOAP envelope is a whole message already, and header overrides only what it sets.
// All are checked now, so that a bad one stops a send before it starts.
func OpenFiles(paths []string, stdin io.Reader, header Message) (*Files, error) {
	f := &Files{header: header, piped: map[string][]byte{}}
	for _, path := range paths {
		if err := f.list(path, stdin); err != nil {
			return nil, err
		}
	}
	if len(f.Names) == 0 {
		return nil, errors.New("there is no file to send")
	}
	for i, name := range f.Names {
		_, m, err := f.load(i)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; nothing was sent", name, err)
		}
		if m.Hops > 0 {
			f.fileWithHops = name
		}
	}
	return f, nil
}

func (f *Files) list(path string, stdin io.Reader) (err error) {
	if path == "-" {
		f.Names = append(f.Names, path)
		if f.piped[path] == nil {
			f.piped[path], err = soap.ReadAll(stdin, -1, message.MaxSize)
		}
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		f.Names = append(f.Names, path)
		if !info.Mode().IsRegular() {
			f.piped[path], err = readFile(path)
		}
		return err
	}
	return fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			name = filepath.Join(path, name)
			if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
				return cmp.Or(err, fmt.Errorf("%s is not a plain file", name))
			}
			f.Names = append(f.Names, name)
		}
		return nil
	})
}

func readFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return soap.ReadAll(file, -1, message.MaxSize)
}

// load returns a file's message, as the API takes it and as it will be stored.
func (f *Files) load(i int) (j Message, m *message.Message, err error) {
	name := f.Names[i]
	data, piped := f.piped[name]
	if !piped {
		if data, err = readFile(name); err != nil {
			return j, nil, err
		}
	}
	j = f.header
	enveloped, err := setBody(&j, name, data)
	if err != nil {
		return j, nil, err
	}
	if enveloped != nil {
		j = override(enveloped, &f.header)
	}
	if m, err = j.Parse(); err != nil {
		return j, nil, err
	}
	if enveloped != nil {
		m.Hops = enveloped.Hops
	}
	return j, m, m.Check()
}

// setBody sends XML as the content of a SOAP Body, which has no declaration.
// If the XML is a whole envelope, it returns that envelope's message instead.
func setBody(j *Message, name string, data []byte) (enveloped *message.Message, err error) {
	contentType := cmp.Or(j.ContentType, guessType(name, data))
	if err := j.SetRawBody(data, contentType); err != nil || j.Text == nil || !soap.MediaType(contentType).IsXML() {
		return nil, err
	}
	xml, err := soap.ParseFragment([]byte(*j.Text))
	if err != nil {
		return nil, fmt.Errorf("it is not well-formed XML: %w", err)
	}
	if isEnvelope(xml.Root) {
		return readEnvelope(xml.Content)
	}
	j.Text = new(string(xml.Content))
	return nil, nil
}

// guessType does not ask the system's tables, so that a file is sent the same from every machine.
func guessType(name string, data []byte) string {
	text, _ := soap.ToUTF8(data[:min(len(data), 256)], "utf-8")
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".xml" || strings.HasPrefix(string(text), "<?xml") || extension == "" && strings.HasPrefix(strings.TrimSpace(string(text)), "<"):
		return "text/xml"
	case !utf8.Valid(data) || strings.ContainsRune(string(text), 0):
		return "application/octet-stream"
	case extension == ".json":
		return "application/json"
	}
	return "text/plain"
}
