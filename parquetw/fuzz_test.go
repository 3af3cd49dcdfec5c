package parquetw_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"maps"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

func fuzzSchema() *record.Schema {
	s := &record.Schema{}
	for i, of := range []record.Type{
		{Kind: record.Text}, {Kind: record.Int32}, {Kind: record.Float}, {Kind: record.Boolean}, {Kind: record.Decimal, Precision: 38, Scale: 2},
	} {
		s.Columns = append(s.Columns, record.Column{ID: uint32(i + 1), Name: string(of.Kind), Type: of})
	}
	return s
}

// encodeCells makes a row of each cell between commas, which all its columns try to hold.
func encodeCells(tb testing.TB, e *parquetw.Encoder, cells string, codec parquetw.Codec) (*record.Batch, []int32, *parquetw.RowGroup) {
	var rows []fixture.Row
	var order []int32
	for cell := range strings.SplitSeq(cells, ",") {
		order = append(order, int32(len(rows)))
		rows = append(rows, fixture.Row{Op: record.Load, Cells: []string{cell, cell, cell, cell, cell}})
	}
	b, err := fixture.Batch(fuzzSchema(), rows...)
	fixture.Check(tb, err)
	groups, err := e.Encode([]parquetw.Part{parquetw.InMemory(b)}, b.Schema.Stored(), [][]int32{order}, codec)
	fixture.Check(tb, err)
	return b, order, groups[0]
}

const seedCells = "1,1,1,1,,X,-2.5,1,1,text"

// Pages are not decoded here, since their caller vouches for them.
func FuzzParseRowGroup(f *testing.F) {
	_, order, g := encodeCells(f, parquetw.NewEncoder(), seedCells, parquetw.Zstd)
	f.Add(g.AppendTo(nil))
	columns := fuzzSchema().Stored()
	f.Fuzz(func(t *testing.T, data []byte) {
		var g *parquetw.RowGroup
		var err error
		fixture.Bounded(t, len(data), func() { g, err = parquetw.ParseRowGroup(data, columns, len(order)) })
		if err != nil {
			return
		}
		stored := g.AppendTo(nil)
		again, err := parquetw.ParseRowGroup(stored, columns, len(order))
		fixture.Check(t, err)
		if !bytes.Equal(again.AppendTo(nil), stored) || len(stored) > g.StoredSize() {
			t.Fatalf("%x is stored as %x, within %d bytes, and that as %x", data, stored, g.StoredSize(), again.AppendTo(nil))
		}
	})
}

func FuzzPagesReadBack(f *testing.F) {
	f.Add(seedCells, true)
	f.Add(",,", false)
	f.Add(strings.Repeat("7,,", 40)+"123456789012345678901234567890.12", false)
	e := parquetw.NewEncoder()
	f.Fuzz(func(t *testing.T, cells string, snappy bool) {
		b, order, g := encodeCells(t, e, cells, map[bool]parquetw.Codec{false: parquetw.Zstd, true: parquetw.Snappy}[snappy])
		columns, stored := b.Schema.Stored(), g.AppendTo(nil)
		var vectors []record.Vector
		fixture.Bounded(t, len(cells), func() {
			g, err := parquetw.ParseRowGroup(stored, columns, len(order))
			fixture.Check(t, err)
			vectors, err = e.Decode([]parquetw.Part{g}, columns, order)
			fixture.Check(t, err)
		})
		for i, c := range columns {
			for row := range order {
				got, present := vectors[i].Format(row, c.Type)
				if want, wanted := b.Vectors[i].Format(row, c.Type); got != want || present != wanted {
					t.Fatalf("row %d of %s is %q (%t), want %q (%t)", row, c.Name, got, present, want, wanted)
				}
			}
		}
	})
}

func labelledFile(tb testing.TB, labels map[string]string) []byte {
	var file bytes.Buffer
	fixture.Check(tb, parquetw.NewWriter(bufio.NewWriter(&file), fuzzSchema().Columns[:1], labels).Close())
	return file.Bytes()
}

// Any file can lie at a target's path. Its footer is framed here, so that the fuzzer gets past the length.
func FuzzReadLabels(f *testing.F) {
	file := labelledFile(f, map[string]string{"spile.entity": "orders"})
	f.Add(file[4 : len(file)-8])
	f.Add(file)
	// A list of labels, and a creator's name, that each claim a size of 2^24.
	f.Add([]byte("\x59\xFC\x80\x80\x80\x08"))
	f.Add([]byte("\x68\x80\x80\x80\x08"))
	f.Fuzz(func(t *testing.T, footer []byte) {
		framed := append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
		for _, file := range [][]byte{footer, framed} {
			var labels map[string]string
			var err error
			fixture.Bounded(t, len(file), func() { labels, err = parquetw.ReadLabels(bytes.NewReader(file), int64(len(file))) })
			if err != nil {
				continue
			}
			own := labelledFile(t, labels)
			if again, err := parquetw.ReadLabels(bytes.NewReader(own), int64(len(own))); err != nil || !maps.Equal(again, labels) {
				t.Fatalf("the labels %q come back as %q, %v", labels, again, err)
			}
		}
	})
}
