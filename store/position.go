package store

import (
	"wsrgate/store/message"
)

// A Position is a message's place in its queue: its rank, then its turn.
// Positions sort in delivery order, and a queue never uses one twice.
type Position uint64

// A rank is a priority turned round, so that the first to go sorts first.
const (
	ranks     = message.MaxPriority + 1
	rankShift = 60
)

func position(rank int, turn uint64) Position { return Position(uint64(rank)<<rankShift | turn) }

func (p Position) rank() int    { return int(p >> rankShift) }
func (p Position) turn() uint64 { return uint64(p) & (1<<rankShift - 1) }
