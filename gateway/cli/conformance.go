package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"wsrgate/conformance"
	"wsrgate/gateway"
	"wsrgate/gateway/config"
)

type conformanceCmd struct {
	URL string `arg:"" optional:"" help:"A receiving endpoint. With none, the suite starts gateways of its own and runs everything."`

	Filter *regexp.Regexp `placeholder:"REGEXP" help:"Run only the cases whose ID matches."`
	List   bool           `help:"Print the cases instead of running them."`
	JUnit  string         `name:"junit" placeholder:"FILE" help:"Also write JUnit XML to this file."`

	API      string `name:"api" placeholder:"URL" help:"Base URL of the wsrgate behind the endpoint, to check deliveries too."`
	User     string `placeholder:"NAME" help:"User for Basic authentication, with the password in WSRGATE_PASSWORD."`
	Callback string `placeholder:"HOST:PORT" help:"Where to take callbacks, as the receiver reaches it. Default: a free port on loopback."`
	tlsFlags

	Listen string        `placeholder:"HOST:PORT" help:"Play the receiver here, to test a sender."`
	Wait   time.Duration `default:"2m" help:"The longest time to listen."`

	Timeout time.Duration `default:"15s" help:"The wait for something that must happen."`
	Span    time.Duration `default:"3s" help:"The life of the messages and groups that cases watch expire."`
}

// Run runs the suite, and fails if a case does.
func (c *conformanceCmd) Run(ctx context.Context, out io.Writer) error {
	settings, err := c.certificates().TLS()
	if err != nil {
		return err
	}
	var own launcher
	options := conformance.Options{
		URL: c.URL, API: c.API, Username: c.User, Password: os.Getenv("WSRGATE_PASSWORD"), TLS: settings, Callback: c.Callback,
		Listen: c.Listen, Wait: c.Wait, Launch: own.launch, Log: own.log,
		Filter: c.Filter, Timeout: c.Timeout, Span: c.Span,
		Listening: func(url string, messages int) {
			fmt.Fprintf(out, "Send %d reliable messages to %s within %v.\n", messages, url, c.Wait)
		},
	}
	if c.List {
		for _, each := range options.Cases() {
			fmt.Fprintln(out, each)
		}
		return nil
	}
	report, err := conformance.Run(ctx, options)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteText(out), c.writeJUnit(report), report.Err())
}

func (c *conformanceCmd) writeJUnit(report conformance.Report) error {
	if c.JUnit == "" {
		return nil
	}
	file, err := os.Create(c.JUnit)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteJUnit(file), file.Close())
}

// A launcher starts the suite's own gateways, and keeps their logs for the cases that look there.
type launcher struct {
	logs sync.Map // base URL to *logBuffer
}

func (l *launcher) launch(_ context.Context, configYAML string) (string, func() error, error) {
	cfg, err := config.Parse("conformance.yaml", []byte(configYAML))
	if err != nil {
		return "", nil, err
	}
	log := new(logBuffer)
	g, err := gateway.Start(cfg, zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(log), zap.InfoLevel)))
	if err != nil {
		return "", nil, err
	}
	l.logs.Store(g.URL(), log)
	return g.URL(), g.Close, nil
}

func (l *launcher) log(baseURL string) string {
	log, _ := l.logs.Load(baseURL)
	return log.(*logBuffer).String()
}

// A logBuffer may be read while a gateway writes to it.
type logBuffer struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.String()
}
