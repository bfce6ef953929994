package pebble

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// hasLog names a file that is there whenever the store must have a log. Pebble
// would take a missing log for an empty one. It has none for a moment itself,
// between flushing the old one in recovery and starting the next.
const hasLog = "HAS-LOG"

var logFile = regexp.MustCompile(`^\d{6,}\.log$`)

// beginRecovery refuses a store whose logs somebody has deleted. Names are the files in its folder.
func (d *DB) beginRecovery(names []string) error {
	if !slices.Contains(names, hasLog) {
		return nil
	}
	if !slices.ContainsFunc(names, logFile.MatchString) {
		return fmt.Errorf("its .log files, which hold the latest messages, are gone: %w", fs.ErrNotExist)
	}
	// A store that another process has open must keep the file.
	lock, err := d.fs.Lock(d.fs.PathJoin(d.dir, "LOCK"))
	if err != nil {
		return err
	}
	return errors.Join(d.fs.Remove(d.fs.PathJoin(d.dir, hasLog)), syncDir(d.fs, d.dir), lock.Close())
}

func (d *DB) endRecovery() error {
	file, err := d.fs.Create(d.fs.PathJoin(d.dir, hasLog), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), syncDir(d.fs, d.dir))
}
