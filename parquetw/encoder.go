package parquetw

import (
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/spile-agent/spile/record"
)

// maxWorkers bounds the memory of an encoder on a large host.
const maxWorkers = 4

// worthADictionary is the fewest values that tell whether a column repeats them.
const worthADictionary = 100

// Part is rows that an [Encoder] reads: a [*RowGroup], [Packed] rows, or a batch through
// [InMemory]. Columns match by id; one that a part lacks is null, and one that
// it holds in a narrower type is widened.
type Part interface {
	appendColumn(dst *record.Vector, col record.Column, c *coder) error
}

func (g *RowGroup) appendColumn(dst *record.Vector, col record.Column, c *coder) error {
	i := find(g.columns, col.ID)
	if i < 0 {
		dst.AppendNulls(g.Rows)
		return nil
	}
	stored := g.columns[i].Type
	if stored == col.Type {
		return c.decode(dst, &g.chunks[i], stored, g.Rows, g.codec)
	}
	var narrow record.Vector
	err := c.decode(&narrow, &g.chunks[i], stored, g.Rows, g.codec)
	dst.Append(&narrow, stored, col.Type)
	return err
}

type batchPart struct {
	batch   *record.Batch
	columns []record.Column
}

// InMemory returns a batch as a part. Its columns must have their ids.
func InMemory(b *record.Batch) Part { return batchPart{b, b.Schema.Stored()} }

func (p batchPart) appendColumn(dst *record.Vector, col record.Column, _ *coder) error {
	if i := find(p.columns, col.ID); i >= 0 {
		dst.Append(&p.batch.Vectors[i], p.columns[i].Type, col.Type)
	} else {
		dst.AppendNulls(p.batch.Len())
	}
	return nil
}

// Encoder rewrites rows one column at a time, so that its memory does not grow
// with their width, and columns side by side on the host's cores. Rows are
// numbered through the parts, as if these were joined.
type Encoder struct {
	coders chan *coder
}

// NewEncoder returns an encoder, which is safe for concurrent use.
func NewEncoder() *Encoder {
	e := &Encoder{coders: make(chan *coder, min(runtime.GOMAXPROCS(0), maxWorkers))}
	for range cap(e.coders) {
		e.coders <- newCoder()
	}
	return e
}

// Encode makes one row group of each list of rows.
func (e *Encoder) Encode(parts []Part, columns []record.Column, groups [][]int32, codec Codec) ([]*RowGroup, error) {
	out := make([]*RowGroup, len(groups))
	picks := make([]record.Picks, len(groups))
	for i, rows := range groups {
		picks[i] = record.PicksOf(rows)
		out[i] = &RowGroup{Rows: len(rows), codec: codec, columns: columns, chunks: make([]chunk, len(columns))}
	}
	return out, e.eachColumn(parts, columns, func(c *coder, col int, whole *record.Vector) (err error) {
		// After two groups with no dictionary, one is tried only now and then.
		const patience, retry = 2, 12
		for i, plain := 0, 0; err == nil && i < len(picks); i++ {
			ch := &out[i].chunks[col]
			c.gatherer.Unshared = plain >= patience && plain%retry != 0
			if *ch, err = c.encode(whole, picks[i], columns[col].Type, codec); ch.dictSize > 0 {
				plain = 0
			} else if out[i].Rows-ch.nulls >= worthADictionary {
				plain++
			}
		}
		c.gatherer.Unshared = false
		return err
	})
}

// Decode returns the given rows, as one vector for each column.
func (e *Encoder) Decode(parts []Part, columns []record.Column, rows []int32) ([]record.Vector, error) {
	out, picks := make([]record.Vector, len(columns)), record.PicksOf(rows)
	// A row group holds no value that its rows do not use.
	all := false
	if len(parts) == 1 {
		g, is := parts[0].(*RowGroup)
		all = is && picks.AreFirst(g.Rows)
	}
	return out, e.eachColumn(parts, columns, func(c *coder, col int, whole *record.Vector) error {
		if all {
			out[col] = whole.Clone()
		} else {
			c.gatherer.Gather(&out[col], whole, picks)
		}
		return nil
	})
}

// Differing returns the pairs of rows that differ in some column. Those that
// lone accepts differ anyway, and need not be rows.
func (e *Encoder) Differing(parts []Part, columns []record.Column, pairs [][2]int32, lone func([2]int32) bool) (differing [][2]int32, err error) {
	differs := make([]atomic.Bool, len(pairs))
	if slices.ContainsFunc(pairs, func(p [2]int32) bool { return !lone(p) }) {
		err = e.eachColumn(parts, columns, func(_ *coder, _ int, whole *record.Vector) error {
			for i, p := range pairs {
				if !lone(p) && !whole.Same(p[0], p[1]) && !differs[i].Load() {
					differs[i].Store(true)
				}
			}
			return nil
		})
	}
	for i, p := range pairs {
		if lone(p) || differs[i].Load() {
			differing = append(differing, p)
		}
	}
	return differing, err
}

// eachColumn calls do for each column, with all its rows.
func (e *Encoder) eachColumn(parts []Part, columns []record.Column, do func(c *coder, col int, whole *record.Vector) error) error {
	var next atomic.Int32
	var workers errgroup.Group
	for range min(cap(e.coders), len(columns)) {
		workers.Go(func() error {
			c := <-e.coders
			defer func() { e.coders <- c }()
			for {
				col := int(next.Add(1)) - 1
				if col >= len(columns) {
					return nil
				}
				whole, err := c.join(parts, columns[col])
				if err == nil {
					err = do(c, col, whole)
				}
				if err != nil {
					return err
				}
			}
		})
	}
	return workers.Wait()
}

// join returns one column of all parts, to be read until the next call.
func (c *coder) join(parts []Part, col record.Column) (*record.Vector, error) {
	if len(parts) == 1 {
		if p, is := parts[0].(batchPart); is {
			if i := find(p.columns, col.ID); i >= 0 && p.columns[i].Type == col.Type {
				return &p.batch.Vectors[i], nil
			}
		}
	}
	c.joined.Reset()
	c.lexiconAt = -1
	for _, p := range parts {
		if err := p.appendColumn(&c.joined, col, c); err != nil {
			return nil, err
		}
	}
	return &c.joined, nil
}
