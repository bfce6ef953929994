package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"wsrgate/store/backup"
)

// Backup saves the gateway's store in a file that only its owner can read. The
// file appears, or replaces an older one, only once it is on disk and has been read back whole.
func (c *Client) Backup(ctx context.Context, path string) (info backup.Info, err error) {
	if existing, err := os.Stat(path); err == nil && !existing.Mode().IsRegular() {
		return info, fmt.Errorf("%s is not a plain file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return info, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	// A scheduled backup must fail, and not hang, when its gateway goes silent.
	fetching, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(readTimeout, func() { cancel(fmt.Errorf("the gateway sent nothing for %v", readTimeout)) })
	defer silence.Stop()
	body, err := c.open(fetching, http.MethodGet, "/backup", nil, nil)
	if err != nil {
		return info, err
	}
	defer body.Close()
	size, err := io.Copy(file, io.TeeReader(body, idleTimer{silence}))
	err = cmp.Or(err, file.Sync())
	if err == nil {
		info, err = backup.Verify(ctx, io.NewSectionReader(file, 0, size))
	}
	if err != nil {
		return info, fmt.Errorf("no backup was made: %w", err)
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return info, err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return info, err
	}
	return info, errors.Join(folder.Sync(), folder.Close())
}

// An idleTimer restarts its timer at every write.
type idleTimer struct{ timer *time.Timer }

func (t idleTimer) Write(data []byte) (int, error) {
	t.timer.Reset(readTimeout)
	return len(data), nil
}
