package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"wsrgate/gateway/client"
)

// remote has the flags of every command that calls a gateway. No flag takes a secret, because other users of the machine can see a command line.
type remote struct {
	JSON bool `name:"json" help:"Print JSON, for scripts."`

	Server       string `group:"Connection" env:"WSRGATE_SERVER" default:"http://127.0.0.1:8080" placeholder:"URL" help:"The gateway; http://127.0.0.1:8080 by default."`
	User         string `group:"Connection" env:"WSRGATE_USER" placeholder:"NAME" help:"A user, whose password is in WSRGATE_PASSWORD or a file."`
	PasswordFile string `group:"Connection" env:"WSRGATE_PASSWORD_FILE" placeholder:"FILE" predictor:"file" help:"A file with the password."`
	TokenFile    string `group:"Connection" env:"WSRGATE_TOKEN_FILE" placeholder:"FILE" predictor:"file" help:"A file with a bearer token, in place of WSRGATE_TOKEN."`
	tlsFlags
}

// tlsFlags are the flags of every command that makes a TLS connection.
type tlsFlags struct {
	Cert string `group:"Connection" env:"WSRGATE_CERT" placeholder:"FILE" predictor:"file" help:"A client certificate, in PEM."`
	Key  string `group:"Connection" env:"WSRGATE_KEY" placeholder:"FILE" predictor:"file" help:"Its private key, unless that is in the same file."`
	CA   string `group:"Connection" env:"WSRGATE_CA" name:"ca" placeholder:"FILE" predictor:"file" help:"The certificates to trust, in place of the system's."`
}

func (f tlsFlags) certificates() client.Credentials {
	return client.Credentials{CertFile: f.Cert, KeyFile: cmp.Or(f.Key, f.Cert), CAFile: f.CA}
}

func (r *remote) credentials() (client.Credentials, error) {
	password, errPassword := secret(r.PasswordFile, "WSRGATE_PASSWORD")
	token, errToken := secret(r.TokenFile, "WSRGATE_TOKEN")
	credentials := r.certificates()
	credentials.User, credentials.Password, credentials.Token = r.User, password, token
	return credentials, cmp.Or(errPassword, errToken)
}

func secret(path, variable string) (string, error) {
	if path == "" {
		return os.Getenv(variable), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := client.ReadSecret(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func (r *remote) client() (*client.Client, error) {
	credentials, err := r.credentials()
	if err != nil {
		return nil, err
	}
	return client.New(r.Server, credentials)
}

// getAndPrint reads a path and prints the answer.
func getAndPrint[T any](ctx context.Context, r *remote, out io.Writer, path string, query map[string]string, asText func(T) string) error {
	c, err := r.client()
	if err != nil {
		return err
	}
	answer, err := client.Get[T](ctx, c, path, query)
	if err != nil {
		return err
	}
	return report(r, out, answer, asText)
}

// postAndPrint posts to a path and prints the answer.
func postAndPrint[T, In any](ctx context.Context, r *remote, out io.Writer, path string, in In, asText func(T) string) error {
	c, err := r.client()
	if err != nil {
		return err
	}
	answer, err := client.Post[T](ctx, c, path, in)
	if err != nil {
		return err
	}
	return report(r, out, answer, asText)
}

func report[T any](r *remote, out io.Writer, answer T, asText func(T) string) error {
	if r.JSON {
		return printJSON(out, answer)
	}
	_, err := fmt.Fprintln(out, escapeControls(asText(answer), "\n\t"))
	return err
}
