package store

import (
	"time"

	"wsrgate/store/internal/codec"
)

// meta is the store's own record.
type meta struct {
	ID     string
	Epoch  uint64
	Serial uint64 // the last one minted
	// Horizon is the latest expiry that has been forgotten. Receiving takes no
	// message that expires by then, or a clock set back would let duplicates in.
	Horizon  time.Time
	Restores uint64
	// Noted is the time at which this was written, which is at least hourly. The next start compares its clock with it.
	Noted reading
}

func (m *meta) Code(c *codec.Coder) {
	codec.String(c, 1, &m.ID)
	codec.Uint(c, 2, &m.Epoch)
	codec.Uint(c, 3, &m.Serial)
	codec.Time(c, 4, &m.Horizon)
	codec.Uint(c, 5, &m.Restores)
	codec.Time(c, 6, &m.Noted.now)
	codec.Int(c, 7, &m.Noted.by)
	codec.Time(c, 8, &m.Noted.since)
	codec.Time(c, 9, &m.Noted.until)
}

// A Restore is the record that a restore leaves for the next Open.
type Restore struct {
	// Taken is when the backup was taken, and Done when it was restored.
	Taken, Done time.Time
}

// Code implements codec.Record.
func (r *Restore) Code(c *codec.Coder) {
	codec.Time(c, 1, &r.Taken)
	codec.Time(c, 2, &r.Done)
}

// skipPast passes over the serials that the original store may have given out since its
// backup. Serials follow the clock, so those lie between the backup's time and the restore's.
func (m *meta) skipPast(r Restore) {
	if m.Serial > uint64(r.Taken.UnixNano()) {
		m.Serial += 1 << 36 // they had run ahead of the clock, and went on one by one
	}
	m.Serial = max(m.Serial, uint64(r.Done.Add(time.Microsecond).UnixNano()))
	m.Restores++
}
