package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"go.uber.org/zap"

	"wsrgate/gateway"
	"wsrgate/gateway/internal/rest"
	"wsrgate/store/backup"
)

type backupReport struct {
	File     string      `json:"file"`
	Taken    rest.Millis `json:"taken"`
	Store    string      `json:"store"`
	Messages uint64      `json:"messages"`
}

func reportOf(file string, info backup.Info) backupReport {
	return backupReport{file, rest.Millis{Time: info.Taken}, info.StoreID, info.Messages}
}

func (r backupReport) String() string {
	return fmt.Sprintf("%s is whole: %s of the store %s, as of %s.", r.File, plural(r.Messages, "message"), r.Store, formatTime(r.Taken))
}

type backupCmd struct {
	File string `arg:"" predictor:"file" help:"Where to save it. An older file is replaced only by a backup that verifies."`
	remote
}

func (c *backupCmd) Run(ctx context.Context, out io.Writer) error {
	server, err := c.client()
	if err != nil {
		return err
	}
	info, err := server.Backup(ctx, c.File)
	if err != nil {
		return err
	}
	return report(&c.remote, out, reportOf(c.File, info), backupReport.String)
}

type restoreCmd struct {
	File  string `arg:"" predictor:"file" help:"The backup."`
	Data  string `xor:"target" required:"" placeholder:"DIR" predictor:"file" help:"A new store, as serve's --data names it."`
	Check bool   `xor:"target" required:"" help:"Only verify the file."`
}

// Run verifies the whole file before it opens the new store, so that a damaged backup leaves no folder behind.
func (c *restoreCmd) Run(ctx context.Context, out io.Writer) error {
	if c.Data == "" && !c.Check {
		return errors.New("--data is empty")
	}
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := backup.Verify(ctx, file)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	_, err = fmt.Fprintln(out, escapeControls(reportOf(c.File, info).String(), ""))
	if err != nil || c.Check {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	backend, err := gateway.OpenBackend(c.Data, newLogger(zap.WarnLevel))
	if err != nil {
		return err
	}
	_, err = backup.Restore(ctx, backend, file, time.Now())
	err = errors.Join(err, backend.Close())
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "Restored. What was accepted since then is not in it, and what was delivered since then will be delivered again.")
	return err
}
