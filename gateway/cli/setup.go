package cli

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/term"

	"wsrgate/gateway/client"
	"wsrgate/gateway/internal/rest"
)

//go:embed init.yaml
var initialConfig string

type initCmd struct {
	File string `arg:"" optional:"" default:"wsrgate.yaml" predictor:"file" help:"The file to write, which must not exist: wsrgate.yaml by default."`
}

func (c *initCmd) Run(out io.Writer) error {
	file, err := os.OpenFile(c.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
	if err != nil {
		return err
	}
	_, err = file.WriteString(initialConfig)
	err = errors.Join(err, file.Close())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "Wrote %[1]s. Next:\n  wsrgate serve --config %[1]q\n  echo '<hello/>' | wsrgate send inbox -\n"+
		"  wsrgate receive inbox\nThe console is at http://127.0.0.1:8080/console/\n", c.File)
	return err
}

type hashPasswordCmd struct{}

func (hashPasswordCmd) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	if file, ok := in.(*os.File); ok && isTerminal(file) {
		typed, err := askPassword(ctx, int(file.Fd()))
		if err != nil {
			return err
		}
		in = bytes.NewReader(typed)
	}
	password, err := client.ReadSecret(in)
	if err != nil {
		return err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", hash)
	}
	return err
}

func askPassword(ctx context.Context, terminal int) ([]byte, error) {
	echoing, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	// An interrupt does not end the read, and must not leave the terminal without its echo.
	defer context.AfterFunc(ctx, func() {
		_ = term.Restore(terminal, echoing)
		os.Exit(1)
	})()
	fmt.Fprint(os.Stderr, "Password: ")
	defer fmt.Fprintln(os.Stderr)
	return term.ReadPassword(terminal)
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Run prints a script that has the shell ask wsrgate itself, with the line so far in COMP_LINE.
func (c *completionCmd) Run(out io.Writer) error {
	const bash = "complete -C wsrgate wsrgate"
	_, err := fmt.Fprintln(out, map[string]string{
		"bash": bash,
		"zsh":  "autoload -U +X bashcompinit && bashcompinit\n" + bash,
		"fish": `complete -c wsrgate -f -a '(env COMP_LINE=(commandline -cp) wsrgate)'`,
	}[c.Shell])
	return err
}

// completeLine answers a shell that asks for completions, and then exits. Otherwise it does nothing.
func completeLine(parser *kong.Kong) {
	kongplete.Complete(parser, kongplete.WithPredictor("file", complete.PredictFiles("*")), kongplete.WithPredictor("queue", complete.PredictFunc(predictQueues)))
}

// predictQueues asks the gateway that the environment names, and offers nothing if that takes long.
func predictQueues(complete.Args) (names []string) {
	var flags remote
	parser, err := kong.New(&flags)
	if err != nil {
		return nil
	}
	_, _ = parser.Parse(nil) // there are no arguments to be wrong
	gateway, err := flags.client()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	list, _ := client.Get[rest.Queues](ctx, gateway, "/queues", nil)
	for _, q := range list.Queues {
		names = append(names, escapeControls(q.Name, ""))
	}
	return names
}
