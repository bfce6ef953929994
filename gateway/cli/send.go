package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"wsrgate/gateway/client"
	"wsrgate/gateway/internal/rest"
	"wsrgate/soap"
)

type sendCmd struct {
	To    string   `arg:"" predictor:"queue" help:"A queue or topic of the gateway, or the URL of any WS-Reliability endpoint."`
	Paths []string `arg:"" name:"path" predictor:"file" help:"Files, folders, or - for standard input. Each file is one message."`

	Property      []string      `short:"p" sep:"none" placeholder:"NAME[:TYPE]=VALUE" help:"A property, a string unless typed. May be repeated."`
	CorrelationID string        `name:"correlation-id" placeholder:"ID" help:"JMSCorrelationID."`
	Type          string        `help:"JMSType."`
	ReplyTo       string        `placeholder:"QUEUE" help:"JMSReplyTo."`
	Priority      *int          `placeholder:"N" help:"From 0 to 9. By default 4, or what an envelope says."`
	TTL           time.Duration `name:"ttl" placeholder:"DURATION" help:"How long the message may wait in a queue."`
	ContentType   string        `placeholder:"TYPE" help:"Guessed from each file by default."`
	Action        string        `placeholder:"URI" help:"The SOAP action."`
	Bytes         bool          `help:"Send each file unchanged, as a bytes message."`
	Timeout       time.Duration `default:"30s" help:"How long to keep trying a message."`

	Ordered         bool         `group:"To a URL" help:"Ask for delivery in order."`
	SOAP            soap.Version `group:"To a URL" name:"soap" default:"1.1" help:"1.1 or 1.2."`
	WithCredentials bool         `group:"To a URL" help:"Show the credentials to a URL that is not under --server."`
	remote
}

// A sendReport lists every file. One with no id has not been acknowledged.
type sendReport struct {
	Sent  int        `json:"sent"`
	Files []sentFile `json:"files"`
}

type sentFile struct {
	File string `json:"file"`
	ID   string `json:"id,omitempty"`
}

func (c *sendCmd) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	header, err := c.header()
	if err != nil {
		return err
	}
	files, err := client.OpenFiles(c.Paths, in, header)
	if err != nil {
		return err
	}
	result := sendReport{Files: make([]sentFile, len(files.Names))}
	for i, name := range files.Names {
		result.Files[i].File = name
	}
	bar := progressbar.NewOptions(len(files.Names), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(len(files.Names) > 1 && isTerminal(os.Stderr)), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetDescription("sending"))
	err = c.send(ctx, files, func(i int, id string) {
		result.Files[i].ID = id
		result.Sent++
		_ = bar.Add(1)
	})
	_ = bar.Clear()
	if err != nil && result.Sent == 0 && !c.JSON {
		return err
	}
	return errors.Join(report(&c.remote, out, result, describeSend), err)
}

func (c *sendCmd) header() (rest.Message, error) {
	m := rest.Message{
		CorrelationID: c.CorrelationID, Type: c.Type, ReplyTo: c.ReplyTo, Priority: c.Priority, TTL: rest.Duration(c.TTL),
		ContentType: c.ContentType, SOAPAction: c.Action,
	}
	if c.Timeout < time.Second || c.TTL < 0 {
		return m, errors.New("--timeout is at least 1s, and --ttl is not negative")
	}
	if c.Bytes {
		m.BodyType = "bytes"
	}
	for _, text := range c.Property {
		field, err := rest.ParseProperty(text)
		if err != nil {
			return m, err
		}
		m.Properties = append(m.Properties, field)
	}
	return m, nil
}

func (c *sendCmd) send(ctx context.Context, files *client.Files, sent client.Progress) error {
	if !strings.Contains(c.To, "://") {
		gateway, err := c.client()
		if err != nil {
			return err
		}
		return gateway.Send(ctx, c.To, files, c.Timeout, sent)
	}
	// The environment's credentials are for our gateway, and not for whichever partner is named.
	peer := client.Peer{URL: c.To, Credentials: client.Credentials{CAFile: c.CA}, Version: c.SOAP, Ordered: c.Ordered}
	var err error
	if c.WithCredentials || strings.HasPrefix(c.To, strings.TrimRight(c.Server, "/")+"/") {
		if peer.Credentials, err = c.credentials(); err != nil {
			return err
		}
	}
	err = peer.Send(ctx, files, c.Timeout, sent)
	if err != nil && peer.Credentials == (client.Credentials{CAFile: c.CA}) && cmp.Or(c.User, c.TokenFile, c.Cert, os.Getenv("WSRGATE_TOKEN")) != "" {
		err = fmt.Errorf("%w\nThe URL is not under --server, so it was shown no credentials: --with-credentials allows that", err)
	}
	return err
}

func describeSend(r sendReport) string {
	unsent := slices.DeleteFunc(slices.Clone(r.Files), func(f sentFile) bool { return f.ID != "" })
	switch {
	case len(unsent) > 0:
		return fmt.Sprintf("Sent %d of %d.\n", r.Sent, len(r.Files)) + tabulate(unsent, "", "not acknowledged", func(f sentFile) []string { return []string{f.File} })
	case r.Sent == 1:
		return r.Files[0].ID
	}
	return "Sent " + plural(r.Sent, "message") + "."
}
