package pebble

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// markerSyncFS syncs the folder before a marker file is made or removed. Pebble
// makes a manifest and the marker that names it, removes the old marker, and only
// then syncs. A power cut may keep a later step without an earlier one, and the store would not open.
type markerSyncFS struct{ vfs.FS }

func (fs markerSyncFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := fs.syncBefore(name); err != nil {
		return nil, err
	}
	return fs.FS.Create(name, category)
}

func (fs markerSyncFS) Remove(name string) error {
	if err := fs.syncBefore(name); err != nil {
		return err
	}
	return fs.FS.Remove(name)
}

func (fs markerSyncFS) Unwrap() vfs.FS { return fs.FS }

func (fs markerSyncFS) syncBefore(name string) error {
	if !strings.HasPrefix(fs.PathBase(name), "marker.") {
		return nil
	}
	return syncDir(fs, fs.PathDir(name))
}

func syncDir(fs vfs.FS, name string) error {
	dir, err := fs.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
