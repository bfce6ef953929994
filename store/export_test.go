package store

// What the tests in store_test need of the store's insides.

const RecentChanges = recentChanges

// ForgetChanges acts as if more had changed in a queue than is kept for cursors.
func (s *Store) ForgetChanges(queue string) {
	q := s.layout.Load().queues[queue]
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.recent.ring)
}

func (s *Store) WatchQueue(queue string) <-chan struct{} {
	return s.layout.Load().queues[queue].watch()
}

// MakeRunsEarly has cursors put every message that they can in a run.
func (s *Store) MakeRunsEarly() { s.entriesBeforeRuns = 0 }

func (c *Cursor) Entries() int { return len(c.entries) + len(c.runs) }

func (p Position) Rank() int { return p.rank() }
