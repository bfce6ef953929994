package postgres

// generationBytes bounds each of memory's two generations, between commits.
const generationBytes = 8 << 20

// memory has the keys that commits have lately read. An entry is exact while
// the database's head is the one remembered; after that it is still a good guess.
type memory struct {
	head head
	// era counts the times that the head has moved without us.
	era        int
	young, old map[string]entry
	bytes      int // put in young

	// contended and missesExist say that the last commit could not have done without the lock, so the next should not try.
	contended, missesExist bool
}

type entry struct {
	value []byte // nil for a key that is absent
	era   int
}

// get returns nil, as a guess, for a key that it does not have.
func (m *memory) get(key string) (value []byte, exact bool) {
	e, ok := m.young[key]
	if !ok {
		if e, ok = m.old[key]; ok {
			m.keep(key, e)
		}
	}
	return e.value, ok && e.era == m.era
}

func (m *memory) put(key string, value []byte) { m.keep(key, entry{value, m.era}) }

func (m *memory) keep(key string, e entry) {
	if m.young == nil {
		m.young = map[string]entry{}
	}
	was, ok := m.young[key]
	if m.bytes += len(e.value) - len(was.value); !ok {
		m.bytes += len(key) + 100
	}
	m.young[key] = e
}

// update takes a write, if its key has been read. Most never are.
func (m *memory) update(key string, value []byte) {
	if _, ok := m.young[key]; ok {
		m.put(key, value)
	} else {
		delete(m.old, key)
	}
}

// moveTo takes the database's head: the zero one if that is not known.
func (m *memory) moveTo(h head) {
	if h.stamp != m.head.stamp {
		m.era++
	}
	m.head = h
}

// trim forgets what has not been used for longest. Within a commit nothing is forgotten, so that it comes to an end.
func (m *memory) trim() {
	if m.bytes > generationBytes {
		m.young, m.old, m.bytes = nil, m.young, 0
	}
}
