// Package cli is wsrgate's command line. A program with adapters of its own calls Main to get all of it.
//
// A command that fails prints the cause on standard error and exits with 1. A mistake in the arguments
// exits with 80. Control characters in what a peer or a message supplied are escaped before they reach a terminal.
package cli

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
	Init   initCmd  `cmd:"" help:"Write a commented configuration that works."`
	Serve  serveCmd `cmd:"" help:"Run the gateway."`
	Demo   demoCmd  `cmd:"" help:"Show the whole story on loopback, and exit."`
	Config struct {
		Check configCheckCmd `cmd:"" help:"Check a configuration file, and start nothing."`
	} `cmd:"" help:"Work with configuration files."`
	Conformance  conformanceCmd  `cmd:"" help:"Test a WS-Reliability receiver or sender, or with no URL this gateway."`
	HashPassword hashPasswordCmd `cmd:"" help:"Print the bcrypt hash of a password, read from standard input."`
	Completion   completionCmd   `cmd:"" help:"Print a shell's completion script."`
	Version      versionCmd      `cmd:"" help:"Print the version."`

	Send    sendCmd    `cmd:"" group:"Messages" help:"Send files to a queue, or reliably to any WS-Reliability endpoint."`
	Receive receiveCmd `cmd:"" group:"Messages" help:"Take messages off a queue, and print them."`
	Browse  browseCmd  `cmd:"" group:"Messages" help:"List a queue's messages, or show one, and take none."`
	History historyCmd `cmd:"" group:"Messages" help:"Say where a message is, and what has happened to it."`

	Queues   queuesCmd   `cmd:"" group:"Operation" help:"List the queues."`
	Pause    pauseCmd    `cmd:"" group:"Operation" help:"Stop a queue's intake, its delivery or both."`
	Resume   resumeCmd   `cmd:"" group:"Operation" help:"Undo a pause."`
	Purge    purgeCmd    `cmd:"" group:"Operation" help:"Delete a queue's messages."`
	Dead     deadCmd     `cmd:"" group:"Operation" help:"Work with dead letters."`
	Groups   groupsCmd   `cmd:"" group:"Operation" help:"Work with WS-Reliability groups and WS-RM sequences."`
	Services servicesCmd `cmd:"" group:"Operation" help:"Work with services."`
	Backup   backupCmd   `cmd:"" group:"Operation" help:"Save a running gateway's store in a file, and verify it."`
	Restore  restoreCmd  `cmd:"" group:"Operation" help:"Make a new store from a backup."`
}

func newParser(ctx context.Context, in io.Reader, out io.Writer, custom ...Plugin) *kong.Kong {
	return kong.Must(&cli{},
		kong.Name("wsrgate"), kong.Description("A reliable SOAP gateway: WS-Reliability 1.1, WS-ReliableMessaging, JMS-style queues, and a bridge to services."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Bind(plugins(custom)),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.BindTo(in, (*io.Reader)(nil)), kong.BindTo(out, (*io.Writer)(nil)))
}

// Main runs the command that os.Args names, and exits the process if it fails.
// The plugins are available to serve, to each reload, and to config check.
func Main(custom ...Plugin) {
	exitOnError(plugins(custom).check())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once, which loses nothing that was acknowledged.
	context.AfterFunc(ctx, stop)
	if len(os.Args) == 1 {
		os.Args = append(os.Args, "--help")
	}
	parser := newParser(ctx, os.Stdin, os.Stdout, custom...)
	completeLine(parser)
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	exitOnError(command.Run())
}

func exitOnError(err error) {
	if err != nil {
		// An error may quote a peer's fault or a file's name.
		fmt.Fprintln(os.Stderr, "wsrgate:", escapeControls(err.Error(), "\n\t"))
		os.Exit(1)
	}
}
