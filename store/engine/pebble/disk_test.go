package pebble_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"wsrgate/store/engine"
	"wsrgate/store/engine/pebble"
)

func openOn(t *testing.T, fs vfs.FS) *pebble.DB {
	db, err := pebble.Open("db", pebble.Options{FS: fs})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func commit(t *testing.T, db *pebble.DB, w engine.Write) {
	if err := db.Commit(func(engine.Getter) *engine.Writes { return &engine.Writes{Keys: []engine.Write{w}} }); err != nil {
		t.Fatal(err)
	}
}

// noise does not compress.
func noise(seed, size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(value)
	return value
}

func TestAPowerCutDuringAStartLeavesAStoreThatOpens(t *testing.T) {
	fs := vfs.NewCrashableMem()
	var mu sync.Mutex
	var remains []*vfs.MemFS
	watched := errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		// Most is at stake around the marker that names the manifest.
		for more := op.Kind.ReadOrWrite() == errorfs.OpIsWrite; more; more = strings.Contains(op.Path, "marker.manifest") && len(remains)%16 > 0 {
			remains = append(remains, fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(uint64(len(remains)), 0))}))
		}
		return nil
	}))
	start := func(fs vfs.FS) {
		db, err := pebble.Open("db", pebble.Options{FS: fs})
		if err == nil {
			commit(t, db, engine.Write{Key: "a", Value: []byte{1}})
			err = db.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	start(watched)
	start(watched)
	for _, fs := range remains {
		start(fs)
	}
}

// lastLog commits values of random sizes, and returns what a kill would leave, with the name and the content of its log.
func lastLog(t *testing.T, rng *rand.Rand) (fs *vfs.MemFS, name string, content []byte) {
	fs = vfs.NewCrashableMem()
	db := openOn(t, fs)
	for i := range 1 + rng.IntN(20) {
		commit(t, db, engine.Write{Key: fmt.Sprint("b", i), Value: append(noise(i, rng.IntN(1<<rng.IntN(16))), 1)})
	}
	fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rng})
	names, _ := fs.List("db")
	name = "db/" + slices.Max(slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") }))
	file, err := fs.Open(name)
	if err == nil {
		content, err = io.ReadAll(file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fs, name, bytes.TrimRight(content, "\x00")
}

func TestALogThatLostItsEndIsRefused(t *testing.T) {
	rewrite := func(fs vfs.FS, name string, content []byte) error {
		file, err := fs.Create(name, vfs.WriteCategoryUnspecified)
		if err == nil {
			_, err = file.Write(content)
		}
		return err
	}
	for seed := range uint64(90) {
		rng := rand.New(rand.NewPCG(seed, 0))
		fs, name, content := lastLog(t, rng)
		at := len(content) - 1 - rng.IntN(min(len(content), 1<<rng.IntN(17)))
		var err error
		switch seed % 3 {
		case 0:
			content[at] ^= 1 << rng.IntN(8)
			err = rewrite(fs, name, content)
		case 1:
			err = rewrite(fs, name, content[:at])
		case 2:
			err = fs.Remove(name)
		}
		if err != nil {
			t.Fatal(err)
		}
		for range 2 { // the first try has not made it look sound
			if _, err := pebble.Open("db", pebble.Options{FS: fs}); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("seed %d, at byte %d of %d: %v", seed, at, len(content), err)
			}
		}
		// An operator with no backup can still have the rest.
		if err := fs.Remove("db/HAS-LOG"); err != nil {
			t.Fatal(err)
		}
		// Pebble itself refuses a flipped bit before the last block.
		if seed%3 != 0 || len(content)/(32<<10) == at/(32<<10) {
			openOn(t, fs)
		}
	}
}

func TestAfterACleanStopTheLogsAreNotNeeded(t *testing.T) {
	fs := vfs.NewMem()
	db, err := pebble.Open("db", pebble.Options{FS: fs})
	if err != nil {
		t.Fatal(err)
	}
	commit(t, db, engine.Write{Key: "a", Value: []byte{1}})
	err = db.Close()
	names, _ := fs.List("db")
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			err = errors.Join(err, fs.Remove("db/"+name))
		}
	}
	values, errLookup := openOn(t, fs).Lookup("a")
	if err = errors.Join(err, errLookup); err != nil || !bytes.Equal(values[0], []byte{1}) {
		t.Errorf("got %v, %v", values, err)
	}
}

// Large values take a path of their own: past the memtable, and into files apart from the tables.
func TestLargeValuesSurvivePowerCuts(t *testing.T) {
	fs, values := vfs.NewCrashableMem(), map[string][]byte{}
	for i, size := range []int{1 << 20, 9 << 20, 2 << 20, 100} {
		db, key := openOn(t, fs), fmt.Sprint("b", i)
		values[key] = noise(i, size)
		commit(t, db, engine.Write{Key: key, Value: values[key]})
		fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: i % 2 * 50, RNG: rand.New(rand.NewPCG(1, 1))})
	}
	err := openOn(t, fs).View(func(snap engine.Snapshot) error {
		return snap.Scan(engine.Span{To: "z"}, func(key, value []byte) bool {
			if bytes.Equal(value, values[string(key)]) {
				delete(values, string(key))
			}
			return true
		})
	})
	if err != nil || len(values) > 0 {
		t.Errorf("%d values are lost or altered: %v", len(values), err)
	}
}

func TestAStoreThatHasDrainedGivesItsDiskBack(t *testing.T) {
	for _, size := range []int{256 << 10, 2 << 20} {
		synctest.Test(t, func(t *testing.T) {
			fs := vfs.NewMem()
			db, count := openOn(t, fs), 40<<20/size
			for i := range count {
				commit(t, db, engine.Write{Key: fmt.Sprintf("b%04d", i), Value: noise(i, size)})
			}
			for i := range count {
				commit(t, db, engine.Write{Key: fmt.Sprintf("b%04d", i), Freed: size})
			}
			time.Sleep(time.Minute)
			names, _ := fs.List("db")
			for _, name := range names {
				// Logs are kept, to be written over.
				if info, err := fs.Stat("db/" + name); err != nil || info.Size() > 1<<20 && name[len(name)-4:] != ".log" {
					t.Errorf("values of %d bytes: %s is still there: %v", size, name, err)
				}
			}
		})
	}
}
