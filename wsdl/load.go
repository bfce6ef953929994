package wsdl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Limits on a WSDL and its imports together.
const (
	MaxDocuments = 1000
	MaxSize      = 32 << 20
)

// schemaTimeout bounds the fetching of one schema. No call needs a schema, so a silent host must not hold calls up for long.
const schemaTimeout = 5 * time.Second

var errOverLimit = errors.New("the WSDL and its imports are over the limit")

type loader struct {
	client    *http.Client
	documents []*document
	byURL     map[string]*document
	size      int

	// failed has the error of each URL that could not be read, and silent the hosts that let a schema time out.
	failed map[string]error
	silent map[string]bool
	// flaws has an error for each import that could not be read, and unreadWSDL is the first of a wsdl:import.
	flaws      []error
	unreadWSDL error
}

// load reads each document once, breadth first, so circular imports end.
func load(ctx context.Context, client *http.Client, location string) (*loader, error) {
	start, err := locate(location)
	if err != nil {
		return nil, err
	}
	l := &loader{client: client, byURL: map[string]*document{}, failed: map[string]error{}, silent: map[string]bool{}}
	root, err := l.get(ctx, start)
	if err != nil {
		return nil, err
	}
	if !root.isWSDL() {
		return nil, fmt.Errorf("%s is a schema, not a WSDL", root)
	}
	for i := 0; i < len(l.documents); i++ {
		d := l.documents[i]
		for _, ref := range references(d.root) {
			target, err := l.follow(ctx, d, ref)
			d.imports = append(d.imports, target)
			if err == nil {
				continue
			}
			err = fmt.Errorf("%s: %s: %w", d, ref.element.Name().Local, err)
			if errors.Is(err, errOverLimit) || ctx.Err() != nil {
				return nil, err
			}
			l.flaws = append(l.flaws, err)
			if ref.element.In(nsWSDL) {
				l.unreadWSDL = cmp.Or(l.unreadWSDL, err)
			}
		}
	}
	return l, nil
}

func locate(location string) (*url.URL, error) {
	if strings.Contains(location, "://") || strings.HasPrefix(location, "file:/") {
		u, err := url.Parse(location)
		if err != nil {
			// The outer error repeats the URL, and so any password in it.
			return nil, fmt.Errorf("the WSDL's URL: %w", errors.Unwrap(err))
		}
		return u, nil
	}
	path, err := filepath.Abs(location)
	return &url.URL{Scheme: "file", Path: filepath.ToSlash(path)}, err
}

func (l *loader) follow(ctx context.Context, from *document, ref reference) (*document, error) {
	// Tools on Windows write backslashes.
	u, err := from.url.Parse(strings.ReplaceAll(ref.location(), `\`, "/"))
	if err != nil {
		return nil, err
	}
	if u.Scheme == "file" && from.url.Scheme != "file" {
		return nil, fmt.Errorf("a remote document may not import the local file %s", u.Path)
	}
	if ref.element.In(nsWSDL) {
		return l.get(ctx, u)
	}
	if l.silent[u.Host] {
		return nil, fmt.Errorf("read %s: its host has not answered for an earlier schema", u.Redacted())
	}
	ctx, cancel := context.WithTimeout(ctx, schemaTimeout)
	defer cancel()
	d, err := l.get(ctx, u)
	l.silent[u.Host] = errors.Is(err, context.DeadlineExceeded)
	return d, err
}

func (l *loader) get(ctx context.Context, u *url.URL) (*document, error) {
	u.Fragment = ""
	if d := l.byURL[u.String()]; d != nil {
		return d, nil
	}
	if err := l.failed[u.String()]; err != nil {
		return nil, err
	}
	if len(l.documents)+len(l.failed) == MaxDocuments {
		return nil, fmt.Errorf("%w of %d documents", errOverLimit, MaxDocuments)
	}
	d := &document{url: u, number: len(l.documents)}
	if err := l.read(ctx, d); err != nil {
		l.failed[u.String()] = fmt.Errorf("read %s: %w", d, err)
		return nil, l.failed[u.String()]
	}
	// After a redirect, the document may turn out to be one that we have.
	if l.byURL[d.url.String()] == nil {
		l.byURL[d.url.String()] = d
		l.documents = append(l.documents, d)
	}
	l.byURL[u.String()] = l.byURL[d.url.String()]
	return l.byURL[u.String()], nil
}

func (l *loader) read(ctx context.Context, d *document) error {
	switch d.url.Scheme {
	case "file":
		f, err := os.Open(filepath.FromSlash(d.url.Path))
		if err != nil {
			return errors.Unwrap(err) // the caller names the path
		}
		defer f.Close()
		return l.parse(d, f, "")
	case "http", "https":
		return l.download(ctx, d)
	}
	return errors.New("only file, http and https locations can be read")
}

func (l *loader) download(ctx context.Context, d *document) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url.String(), nil)
	if err != nil {
		return err
	}
	response, err := l.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	d.url = response.Request.URL // imports are relative to where a redirect led
	return l.parse(d, response.Body, response.Header.Get("Content-Type"))
}

func (l *loader) parse(d *document, r io.Reader, contentType string) error {
	data, err := io.ReadAll(io.LimitReader(r, int64(MaxSize-l.size+1)))
	if err != nil {
		return err
	}
	l.size += len(data)
	if l.size > MaxSize {
		return fmt.Errorf("%w of %d MiB", errOverLimit, MaxSize>>20)
	}
	d.root, err = parse(data, contentType)
	return err
}
