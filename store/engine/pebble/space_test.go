package pebble_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"wsrgate/store/engine"
	"wsrgate/store/engine/enginetest"
	"wsrgate/store/engine/pebble"
)

// These tests run on synctest's clock, so their sleeps take no time.

const mib = 1 << 20

// A backlog is numbered values of one size, in a store on a small disk.
type backlog struct {
	*engine.Engine
	t           *testing.T
	disk        *enginetest.SmallDisk
	size, count int
}

func newBacklog(t *testing.T, diskSize int64, valueSize int) *backlog {
	b := &backlog{t: t, size: valueSize}
	b.open(enginetest.NewSmallDisk(diskSize))
	return b
}

func (b *backlog) open(disk *enginetest.SmallDisk) {
	db, err := pebble.Open("db", pebble.Options{FS: disk})
	b.check(err)
	e := engine.New(db)
	b.Engine, b.disk = e, disk
	b.t.Cleanup(func() { _ = e.Close() })
}

func (b *backlog) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *backlog) restart() {
	b.check(b.Close())
	b.open(b.disk)
}

func (b *backlog) killAndRestart() {
	synctest.Wait()
	disk := b.disk.AfterKill()
	_ = b.Close()
	b.open(disk)
}

func backlogKey(i int) string { return fmt.Sprintf("b%07d", i) }

// add stores about so many bytes in one transaction.
func (b *backlog) add(bytes int) error {
	n := max(bytes/b.size, 1)
	err := b.Update(func(tx *engine.Tx) error {
		for i := b.count; i < b.count+n; i++ {
			tx.Claim(b.size)
			tx.Insert(backlogKey(i), noise(i, b.size))
		}
		return nil
	})
	if err == nil {
		b.count += n
	}
	return err
}

func (b *backlog) fill(bytes int) {
	for b.count*b.size < bytes {
		b.check(b.add(mib))
	}
}

// isPurged picks two values in five, as if they were in the second of two interleaved queues.
func isPurged(i int) bool { return i%5 < 2 }

func (b *backlog) purge() {
	for from := 0; from < b.count; from += 1000 {
		b.check(b.Update(func(tx *engine.Tx) error {
			for i := from; i < min(from+1000, b.count); i++ {
				if isPurged(i) {
					tx.Delete(backlogKey(i), b.size)
				}
			}
			return nil
		}))
	}
}

func (b *backlog) wantTheRest() {
	b.t.Helper()
	for i := range b.count {
		values, err := b.Lookup(backlogKey(i))
		b.check(err)
		if isPurged(i) && values[0] != nil || !isPurged(i) && !bytes.Equal(values[0], noise(i, b.size)) {
			b.t.Fatalf("value %d has %d bytes, and they are wrong", i, len(values[0]))
		}
	}
}

func TestPurgingOneOfTwoInterleavedQueuesGivesTheDiskBack(t *testing.T) {
	for _, size := range []int{2000, 200_000} {
		for name, then := range map[string]func(*backlog){
			"running": func(*backlog) {}, "stopped": (*backlog).restart, "killed": (*backlog).killAndRestart,
		} {
			t.Run(fmt.Sprint(size, " bytes, ", name), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					b := newBacklog(t, 2000*mib, size)
					b.fill(60 * mib)
					b.restart()
					time.Sleep(5 * time.Second)
					before := b.sizeOfTables()
					b.purge()
					then(b)
					time.Sleep(5 * time.Second)
					if after := b.sizeOfTables(); after > before*2/3 {
						t.Errorf("%d of %d MiB are left", after/mib, before/mib)
					}
					files := b.files(".sst", ".blob")
					b.restart()
					time.Sleep(2 * time.Hour)
					if later := b.files(".sst", ".blob"); !maps.Equal(later, files) {
						t.Errorf("what was left was written again: %v became %v", files, later)
					}
					b.wantTheRest()
				})
			})
		}
	}
}

// files returns the sizes of the store's files of some kinds, by name.
func (b *backlog) files(extensions ...string) map[string]int64 {
	synctest.Wait()
	names, err := b.disk.List("db")
	b.check(err)
	sizes := map[string]int64{}
	for _, name := range names {
		if slices.Contains(extensions, path.Ext(name)) {
			info, err := b.disk.Stat("db/" + name)
			b.check(err)
			sizes[name] = info.Size()
		}
	}
	return sizes
}

func (b *backlog) sizeOf(extensions ...string) (total int64) {
	for _, size := range b.files(extensions...) {
		total += size
	}
	return total
}

func (b *backlog) sizeOfTables() int64 { return b.sizeOf(".sst", ".blob") }

func TestLogsThatLargeValuesStretchedAreNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(t, 2000*mib, 25*mib)
		b.fill(50 * mib)
		b.purge()
		time.Sleep(5 * time.Second)
		if size := b.sizeOf(".log", ".sst", ".blob"); size > 5*mib {
			t.Errorf("an empty store takes %d MiB", size/mib)
		}
		b.fill(125 * mib) // Pebble now tries to reuse the logs
		b.killAndRestart()
		b.wantTheRest()
	})
}

func TestADiskThatAnotherProgramFilledStillDeletesStopsAndStarts(t *testing.T) {
	for _, size := range []int{2000, 200_000} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBacklog(t, 2000*mib, size)
				b.fill(120 * mib)
				synctest.Wait()
				b.disk.SetFree(0)
				b.killAndRestart()
				time.Sleep(5 * time.Second)
				b.disk.SetFree(0)
				time.Sleep(time.Second)
				if err := b.add(1); !errors.Is(err, engine.ErrUnavailable) || b.Health() == nil {
					t.Fatalf("a full disk took new data: %v, %v", err, b.Health())
				}
				before := b.sizeOfTables()
				b.purge()
				time.Sleep(10 * time.Second)
				if after := b.sizeOfTables(); after > before*2/3 {
					t.Errorf("%d of %d MiB are left", after/mib, before/mib)
				}
				b.disk.SetFree(0)
				b.restart()
				b.wantTheRest()

				b.disk.SetFree(1000 * mib)
				time.Sleep(5 * time.Second)
				b.check(errors.Join(b.Health(), b.add(1)))
				if pieces, err := b.disk.List("db/ballast"); len(pieces) != 64 {
					t.Errorf("the ballast is back to %d MiB: %v", len(pieces), err)
				}
			})
		})
	}
}

func TestCompactionsOnAFullDiskGiveTheBallastBackAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(t, 2000*mib, 2000)
		b.fill(120 * mib)
		b.restart()
		time.Sleep(5 * time.Second)
		b.disk.SetFree(0)
		b.purge()
		// The other program goes on taking whatever comes free.
		for range 1000 {
			time.Sleep(7 * time.Millisecond)
			b.disk.SetFree(0)
		}
		if pieces, err := b.disk.List("db/ballast"); len(pieces) < 56 {
			t.Errorf("%d MiB of ballast are left: %v", len(pieces), err)
		}
		b.wantTheRest()
	})
}

func TestPowerCutsWhileSpaceIsGivenBackLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backlog{t: t, size: 200_000, disk: enginetest.NewSmallDisk(1000 * mib)}
		var mu sync.Mutex
		var remains []*vfs.MemFS
		var purged atomic.Bool
		watched := errorfs.Wrap(b.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if purged.Load() && (op.Kind == errorfs.OpRemove || op.Kind == errorfs.OpCreate) {
				rng := rand.New(rand.NewPCG(uint64(len(remains)), 0))
				remains = append(remains, b.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng}))
			}
			return nil
		}))
		db, err := pebble.Open("db", pebble.Options{FS: watched, Reserve: 1, Memory: 1})
		b.check(err)
		b.Engine = engine.New(db)
		b.fill(6 * mib)
		b.purge()
		purged.Store(true)
		time.Sleep(5 * time.Second)
		b.check(b.Close())
		if size := b.sizeOfTables(); size > 5*mib {
			t.Fatalf("%d MiB are left, so the cuts did not meet a rewrite", size/mib)
		}
		for _, fs := range remains {
			db, err := pebble.Open("db", pebble.Options{FS: fs})
			b.check(err)
			b.Engine = engine.New(db)
			b.wantTheRest()
			b.check(b.Close())
		}
	})
}

// No time passes here, so the store looks at the disk only when its own count tells it to.
func TestWritesCannotOutrunTheReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(t, pebble.DefaultReserve+60*mib, 10*mib)
		for b.Health() == nil {
			b.check(b.add(1))
		}
		if stored := b.count * b.size; stored > 60*mib {
			t.Errorf("%d MiB were taken, with room for 60", stored/mib)
		}
	})
}

func TestNewDataThatIgnoresHealthLeavesRoomToDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(t, 220*mib, 500_000)
		var err error
		for err == nil {
			err = b.add(1)
		}
		if !errors.Is(err, engine.ErrUnavailable) || b.count == 0 || b.disk.Free() < 32*mib {
			t.Errorf("after %d values, with %d MiB free: %v", b.count, b.disk.Free()/mib, err)
		}
		b.purge()
		b.restart()
		b.wantTheRest()
	})
}

func TestWritesThatDeleteNothingLeaveRoomToDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBacklog(t, 1000*mib, 200_000)
		b.fill(10 * mib)
		b.disk.SetFree(0)
		var err error
		for i := 0; err == nil; i++ {
			err = b.Update(func(tx *engine.Tx) error {
				tx.Set(fmt.Sprint("h", i), noise(i, 100_000))
				return nil
			})
		}
		if !errors.Is(err, engine.ErrUnavailable) {
			t.Fatal(err)
		}
		b.purge()
		b.restart()
		b.wantTheRest()
	})
}

func TestFlushesThatKeepFailingFloodNoLogAndHoldUpNoStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backlog{t: t, size: 200_000, disk: enginetest.NewSmallDisk(1000 * mib)}
		var tries atomic.Int64
		failing := errorfs.Wrap(b.disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".sst") {
				tries.Add(1)
				return syscall.ENOSPC
			}
			return nil
		}))
		core, logs := observer.New(zap.ErrorLevel)
		db, err := pebble.Open("db", pebble.Options{FS: failing, Log: zap.New(core)})
		b.check(err)
		b.Engine = engine.New(db)
		b.fill(20 * mib)
		b.purge()
		time.Sleep(30 * time.Second)
		// Each piece of the ballast that is given up is one more try.
		if b.Health() == nil || logs.Len() != 1 || tries.Load() > 31*65 {
			t.Errorf("%d tries wrote %d lines, and the health is: %v", tries.Load(), logs.Len(), b.Health())
		}
		if err := b.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("the stop said: %v", err)
		}
		b.open(b.disk)
		b.wantTheRest()
	})
}
