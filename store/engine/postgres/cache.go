package postgres

// generationBytes bounds each of the cache's two generations. It is enforced between commits.
const generationBytes = 8 << 20

// A cache has the keys that commits have lately read. An entry is exact as long as no other node has committed since
// it was read. After that it is only a good guess, and must be verified.
type cache struct {
	head head
	// epoch counts the times that the head has moved without this node. An entry is exact if it has the current epoch.
	epoch      int
	young, old map[string]entry
	bytes      int // put in young

	// contended is set if another node had written before the last commit, and lastGuessWrong if that commit's guesses
	// were wrong. Either suggests that an optimistic commit would fail, so the next one takes the lock at once.
	contended, lastGuessWrong bool
}

type entry struct {
	value []byte // nil for a key that is absent
	epoch int
}

// get returns nil, as a guess, for a key that it does not have.
func (c *cache) get(key string) (value []byte, exact bool) {
	e, ok := c.young[key]
	if !ok {
		e, ok = c.old[key]
		if ok {
			c.keep(key, e)
		}
	}
	return e.value, ok && e.epoch == c.epoch
}

func (c *cache) put(key string, value []byte) { c.keep(key, entry{value, c.epoch}) }

func (c *cache) keep(key string, e entry) {
	if c.young == nil {
		c.young = map[string]entry{}
	}
	was, ok := c.young[key]
	c.bytes += len(e.value) - len(was.value)
	if !ok {
		c.bytes += len(key) + 100
	}
	c.young[key] = e
}

// update applies a write to the cache, but only if its key has been read lately. Most keys never are.
func (c *cache) update(key string, value []byte) {
	if _, ok := c.young[key]; ok {
		c.put(key, value)
	} else {
		delete(c.old, key)
	}
}

// moveTo records the database's head. The zero head means that it is not known.
func (c *cache) moveTo(h head) {
	if h.stamp != c.head.stamp {
		c.epoch++
	}
	c.head = h
}

// trim drops the older generation once the younger is full. It is never called within a commit, which might then fetch
// the same keys again and again.
func (c *cache) trim() {
	if c.bytes > generationBytes {
		c.young, c.old, c.bytes = nil, c.young, 0
	}
}
