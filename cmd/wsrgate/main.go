// Command wsrgate is a reliable SOAP gateway.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type cli struct {
	Serve  serveCmd `cmd:"" help:"Run the gateway."`
	Demo   demoCmd  `cmd:"" help:"Show the whole story on loopback, and exit."`
	Config struct {
		Check configCheckCmd `cmd:"" help:"Check a configuration file, and start nothing."`
	} `cmd:"" help:"Work with configuration files."`
	Conformance conformanceCmd `cmd:"" help:"Test a WS-Reliability receiver or sender, or with no URL this gateway."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, which loses nothing that was acknowledged.
	context.AfterFunc(ctx, stop)
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	command := kong.Parse(&cli{},
		kong.Name("wsrgate"), kong.Description("A reliable SOAP gateway: WS-Reliability 1.1, JMS-style queues, and a bridge to services."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "wsrgate:", err)
		os.Exit(1)
	}
}
