package record

import (
	"slices"
	"sync"
	"time"
)

// spares is memory that waits a moment for its next use. A sync.Pool would often miss: what one
// core puts there stays out of another's reach, and a full heap is collected all the time.
type spares[T any] struct {
	sync.Mutex
	list  []*T
	timer *time.Timer
}

func (s *spares[T]) put(spare *T) {
	const moment = 100 * time.Millisecond
	s.Lock()
	defer s.Unlock()
	if s.list = append(s.list, spare); s.timer == nil {
		s.timer = time.AfterFunc(moment, func() { s.get(func(*T) bool { return false }) })
	}
	s.timer.Reset(moment)
}

// get returns a spare that fits, or else a new one. It drops those that it passes over.
func (s *spares[T]) get(fits func(*T) bool) *T {
	s.Lock()
	defer s.Unlock()
	for n := len(s.list) - 1; n >= 0; n-- {
		spare := s.list[n]
		if s.list = slices.Delete(s.list, n, n+1); fits(spare) {
			return spare
		}
	}
	return new(T)
}

var (
	spareBatches      spares[Batch]
	spareDictionaries spares[[]dictionary]
)

// emptyBatch returns a batch with room for about so many rows.
func emptyBatch(schema *Schema, rows int) *Batch {
	b := spareBatches.get(func(b *Batch) bool {
		return len(b.Vectors) == len(schema.Columns)+1 && cap(b.Ops) >= rows/8*7 && cap(b.Ops) <= 2*rows
	})
	if b.Schema = schema; b.Vectors == nil {
		b.Ops, b.Rejected, b.Vectors = make([]Op, 0, rows), make([]uint16, 0, rows), make([]Vector, len(schema.Columns)+1)
		for i := range b.Vectors {
			b.Vectors[i].Index = make([]int32, 0, rows)
		}
	}
	b.Keys.Reset()
	b.Ops, b.Rejected = b.Ops[:0], b.Rejected[:0]
	for i := range b.Vectors {
		b.Vectors[i].Reset()
	}
	return b
}

// noteMemory remembers what a builder has filled, whatever becomes of the batch's fields.
func (b *Batch) noteMemory() { b.memory = &Batch{Heads: b.Heads, Vectors: slices.Clone(b.Vectors)} }

// Release empties the batch, and lets a [Builder] have its memory. Nothing that shares that may be used again.
func (b *Batch) Release() {
	if b.memory != nil {
		spareBatches.put(b.memory)
	}
	*b = Batch{Schema: b.Schema}
}
