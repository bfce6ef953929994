package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"wsrgate/gateway"
	"wsrgate/gateway/config"
	"wsrgate/gateway/internal/auth"
)

type serveCmd struct {
	Config   string        `help:"The configuration file. With none, there is one queue: inbox." placeholder:"FILE" env:"WSRGATE_CONFIG"`
	Data     string        `help:"The store's folder (default ./wsrgate-data), or a postgres:// URL." placeholder:"DIR" env:"WSRGATE_DATA"`
	Folder   string        `help:"The store's folder, unless the configuration names a database or --data is given." placeholder:"DIR"`
	Listen   string        `help:"The address to listen on (default 127.0.0.1:8080)." placeholder:"ADDR"`
	LogLevel zapcore.Level `help:"debug, info, warn or error." default:"info"`
}

func (s *serveCmd) load(custom plugins) (c *config.Config, err error) {
	c = config.Default()
	if s.Config != "" {
		if c, err = custom.load(s.Config); err != nil {
			return nil, err
		}
	}
	if c.Data, err = s.chooseData(c.Data); err != nil {
		return nil, err
	}
	c.Listen = cmp.Or(s.Listen, c.Listen)
	return c, nil
}

func (s *serveCmd) Run(ctx context.Context, out io.Writer, custom plugins) error {
	c, err := s.load(custom)
	if err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	tuneRuntime(!isDatabase(c.Data))
	log := newLogger(s.LogLevel)
	log.Info("starting", zap.String("version", version()), zap.String("store", describeData(c.Data)))
	if s.Folder != "" && isDatabase(c.Data) {
		if err := checkNoMessagesLeft(s.Folder, log); err != nil {
			return err
		}
	}
	g, err := gateway.Start(c, log)
	if err != nil {
		return err
	}
	log.Info("serving", zap.String("name", c.Name), zap.String("url", g.URL()))
	for {
		if password := g.TakeAdminPassword(); password != "" {
			fmt.Fprintf(out, "This gateway listens beyond loopback and has no users, so it made one. This is shown only once.\n"+
				"  user:     %s\n  password: %s\n", auth.AdminName, password)
		}
		select {
		case <-ctx.Done():
			log.Info("stopping")
			return g.Close()
		case <-hangups:
			c, err := s.load(custom)
			if err == nil {
				err = g.Reload(c)
			}
			if err != nil {
				log.Error("the configuration was not reloaded; nothing has changed", zap.Error(err))
			} else {
				log.Info("the configuration was reloaded")
			}
		}
	}
}

// newLogger writes JSON, so that no sender's text can pass for a line of its own. It drops no line.
func newLogger(level zapcore.Level) *zap.Logger {
	format := zap.NewProductionEncoderConfig()
	format.TimeKey, format.EncodeTime = "time", zapcore.ISO8601TimeEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(os.Stderr), level))
}

type configCheckCmd struct {
	File string `arg:"" help:"The configuration file."`
}

func (c *configCheckCmd) Run(ctx context.Context, out io.Writer, custom plugins) error {
	checked, err := custom.load(c.File)
	if err != nil {
		return err
	}
	warnings, err := gateway.Check(ctx, checked)
	for _, warning := range warnings {
		fmt.Fprintln(out, "warning:", warning)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s is valid: %d queues, %d topics, %d services, %d users\n",
		c.File, len(checked.Queues), len(checked.Topics), len(checked.Services), len(checked.Users))
	return err
}
