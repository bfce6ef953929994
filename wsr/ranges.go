package wsr

import (
	"fmt"
	"slices"
	"sort"
)

// A Range is the numbers from From to To, both included.
type Range struct {
	From, To uint64
}

// Contains reports whether n is in r.
func (r Range) Contains(n uint64) bool { return r.From <= n && n <= r.To }

// before reports whether some number lies between r and a later range.
func (r Range) before(other Range) bool { return r.To < other.From && other.From-r.To > 1 }

func (r Range) String() string {
	if r.From == r.To {
		return fmt.Sprint(r.From)
	}
	return fmt.Sprintf("%d-%d", r.From, r.To)
}

// Ranges is a set of numbers, as ascending ranges with a gap between each two.
type Ranges []Range

// touching returns the ranges rs[i:j] that overlap or adjoin r.
func (rs Ranges) touching(r Range) (i, j int) {
	i = sort.Search(len(rs), func(k int) bool { return !rs[k].before(r) })
	for j = i; j < len(rs) && !r.before(rs[j]); {
		j++
	}
	return i, j
}

// Add puts a range in the set.
func (rs *Ranges) Add(r Range) {
	i, j := rs.touching(r)
	if i < j {
		r = Range{min(r.From, (*rs)[i].From), max(r.To, (*rs)[j-1].To)}
	}
	*rs = slices.Replace(*rs, i, j, r)
}

// Find returns the range that holds n.
func (rs Ranges) Find(n uint64) (Range, bool) {
	if i := sort.Search(len(rs), func(k int) bool { return rs[k].To >= n }); i < len(rs) && rs[i].From <= n {
		return rs[i], true
	}
	return Range{}, false
}

// Contains reports whether n is in the set.
func (rs Ranges) Contains(n uint64) bool {
	_, ok := rs.Find(n)
	return ok
}

// Intersect returns the numbers that are in both sets.
func (rs Ranges) Intersect(other Ranges) Ranges {
	var both Ranges
	for len(rs) > 0 && len(other) > 0 {
		if r := (Range{max(rs[0].From, other[0].From), min(rs[0].To, other[0].To)}); r.From <= r.To {
			both = append(both, r)
		}
		if rs[0].To < other[0].To {
			rs = rs[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// Count returns how many numbers the set holds, which the caller knows to be fewer than 2^64.
func (rs Ranges) Count() uint64 {
	var n uint64
	for _, r := range rs {
		n += r.To - r.From + 1
	}
	return n
}
