package sapsim

import (
	"iter"
	"maps"
	"math/bits"
)

// load is a full read of an entity as it was at one moment.
type load struct {
	versions map[int]int
	indexes  int
	sorted   bool
	seed     uint64
	position int
	left     int
	// paused counts the empty polls in mid-load.
	paused int
}

// snapshot starts a load. The server must be locked.
func (e *Entity) snapshot(sorted bool) *load {
	return &load{
		versions: maps.Clone(e.versions), indexes: e.indexes, left: e.live,
		sorted: sorted, seed: e.seed + uint64(e.server.fullReads),
	}
}

// scan yields the entity's rows, n at a time.
func (e *Entity) scan(sorted bool, n int) iter.Seq[[]change] {
	return func(yield func([]change) bool) {
		e.server.mu.Lock()
		l := e.snapshot(sorted)
		e.server.mu.Unlock()
		for l.left > 0 {
			if !yield(l.take(n)) {
				return
			}
		}
	}
}

func (l *load) take(n int) []change {
	rows := make([]change, 0, min(n, l.left))
	for ; len(rows) < n && l.left > 0; l.position++ {
		index := l.position
		if !l.sorted {
			index = shuffle(index, l.indexes, l.seed)
		}
		if version := l.versions[index]; version != gone {
			rows = append(rows, change{index, version, loaded})
			l.left--
		}
	}
	return rows
}

// shuffle is a seeded permutation of [0, n) that takes no memory. Each step is
// one-to-one on the next power of two, and is repeated until it lands below n.
func shuffle(i, n int, seed uint64) int {
	width := bits.Len(uint(n))
	x, mask := uint64(i), uint64(1)<<width-1
	for {
		for round := range uint64(4) {
			k := mix(seed + round)
			x = (x*(k|1) + k>>32) & mask
			x ^= x >> (width/2 + 1)
		}
		if x < uint64(n) {
			return int(x)
		}
	}
}
