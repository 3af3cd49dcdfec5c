package kv

import (
	"slices"

	"github.com/spile-agent/spile/internal/lane"
	"github.com/spile-agent/spile/parquetw"
)

// maxGroupBytes ends a row group early, so that long rows cannot overflow a page.
const maxGroupBytes = 256 << 20

// EachGroup calls emit with the rows that a layout chooses, in key order. A clean
// block is passed on as it is stored, where the layout allows that.
func (o *View) EachGroup(layout parquetw.Layout, emit func(*parquetw.RowGroup) error) (err error) {
	blocks := 0
	for _, name := range o.names {
		if layout.Blocks.Contains(name[1:]) {
			blocks++
		}
	}
	rows := o.Rows() * int64(blocks) / int64(max(len(o.names), 1))
	if limit := layout.MaxGroups(); layout.GroupRows > 0 || blocks > limit {
		layout.GroupRows = max(layout.GroupRows, int(rows)/limit+1)
	}
	e := exporter{merge: o.store.newMerge(), spare: o.store.newMerge(), from: o, layout: layout}
	var emitting lane.Lane
	e.emit = func(g *parquetw.RowGroup) error {
		// A clean block's pages lie in the mapped file.
		return emitting.Next(func() error { return o.store.file.guard(func() error { return emit(g) }) })
	}
	defer emitting.Finish(&err)
	defer e.encoding.Finish(&err)
	if err := o.eachBlock(layout.Blocks, e.add); err != nil {
		return err
	}
	if err := e.flush(len(e.rows)); err != nil {
		return err
	}
	return o.checkCount(layout.Blocks, e.total)
}

// exporter picks one block's rows while those before are encoded, and those before them written.
type exporter struct {
	*merge
	spare    *merge
	encoding lane.Lane
	from     *View
	layout   parquetw.Layout
	emit     func(*parquetw.RowGroup) error
	rows     []int32 // waiting to be encoded
	total    int64
}

func (e *exporter) add(b *block) error {
	find, size := e.from.find, e.layout.GroupRows
	if size == 0 && e.layout.Where == nil && e.layout.Codec == parquetw.Zstd && b.clean(e.from.schema.Version) {
		g, err := b.pieces[0].rowGroup(find)
		if err != nil {
			return err
		}
		e.total += int64(g.Rows)
		return e.encoding.Next(func() error { return e.emit(g) })
	}
	first, before := e.Len(), e.mark()
	if err := e.addPieces(find, b.pieces...); err != nil {
		return err
	}
	live := e.liveFrom(first)
	e.total += int64(len(live))
	live, err := e.passing(e.layout.Where, e.from.schema, live)
	switch e.rows = append(e.rows, live...); {
	case err != nil:
		return err
	case len(live) == 0:
		e.truncate(before)
		return nil
	case size == 0 || e.size > maxGroupBytes:
		return e.flush(len(e.rows))
	case len(e.rows) < size:
		return nil
	}
	// What is left over lies in this block, which starts the next row group.
	left := e.rows[len(e.rows)-len(e.rows)%size:]
	if err := e.flush(len(e.rows) - len(left)); err != nil {
		return err
	}
	for _, row := range left {
		e.rows = append(e.rows, row-int32(first))
	}
	return e.addPieces(find, b.pieces...)
}

// flush emits the first n waiting rows and forgets all.
func (e *exporter) flush(n int) error {
	size := e.layout.GroupRows
	if size == 0 {
		size = max(n, 1)
	}
	m, groups := e.merge, slices.Collect(slices.Chunk(e.rows[:n], size))
	err := e.encoding.Next(func() error {
		defer m.reset()
		return m.emitGroups(e.layout, groups, func(_ int, g *parquetw.RowGroup) error { return e.emit(g) })
	})
	e.merge, e.spare, e.rows = e.spare, m, nil
	return err
}

// emitGroups encodes row groups for a file, a bounded number at a time.
func (m *merge) emitGroups(layout parquetw.Layout, groups [][]int32, emit func(i int, g *parquetw.RowGroup) error) error {
	const chunksAtOnce = 32 << 10
	i := 0
	for some := range slices.Chunk(groups, chunksAtOnce/len(layout.Columns)+1) {
		encoded, err := m.encoder.Encode(m.parts, layout.Columns, some, layout.Codec)
		if err != nil {
			return err
		}
		for _, g := range encoded {
			if err := emit(i, g); err != nil {
				return err
			}
			i++
		}
	}
	return nil
}
