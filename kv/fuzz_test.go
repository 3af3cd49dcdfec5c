package kv

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// pieceOf stores a row for each key between commas. A key's length decides its
// operation, and one that is no number makes a reject.
func pieceOf(t *testing.T, e *parquetw.Encoder, keys string) (*record.Batch, []byte) {
	schema := &record.Schema{Key: []int{0}, Columns: []record.Column{
		{ID: 1, Name: "Key", Type: record.Type{Kind: record.Text}}, {ID: 2, Name: "Count", Type: record.Type{Kind: record.Int32}},
	}}
	var rows []fixture.Row
	var order []int32
	for i, key := range slices.Compact(slices.Sorted(strings.SplitSeq(keys[:min(len(keys), record.MaxKeySize)], ","))) {
		op := []record.Op{record.Load, record.Update, record.Delete}[len(key)/2%3]
		rows, order = append(rows, fixture.Row{Op: op, Cells: []string{key, key}}), append(order, int32(i))
	}
	b, err := fixture.Batch(schema, rows...)
	fixture.Check(t, err)
	groups, err := e.Encode([]parquetw.Part{parquetw.InMemory(b)}, schema.Stored(), [][]int32{order}, parquetw.Zstd)
	fixture.Check(t, err)
	return b, sealPiece(groups[0].AppendTo(appendHead(nil, &b.Heads, order, 1, record.Sequence{Epoch: 1, Counter: 2})))
}

func FuzzPieceReadsBack(f *testing.F) {
	f.Add("101,102,103", "102")
	f.Add("ab,abc,,b\x00,12345", "abd")
	e := parquetw.NewEncoder()
	f.Fuzz(func(t *testing.T, keys, sought string) {
		b, data := pieceOf(t, e, keys)
		var p *piece
		var heads record.Heads
		fixture.Bounded(t, len(data), func() {
			var err error
			p, err = parsePiece(data)
			fixture.Check(t, err)
			p.appendHeads(&heads)
			_, err = p.rowGroup(func(uint32) (*record.Schema, error) { return b.Schema, nil })
			fixture.Check(t, err)
		})
		if !slices.Equal(heads.Ops, b.Ops) || !slices.Equal(heads.Rejected, b.Rejected) {
			t.Fatalf("got %c and %d, want %c and %d", heads.Ops, heads.Rejected, b.Ops, b.Rejected)
		}
		var all [][]byte
		for row := range b.Len() {
			if all = append(all, b.Keys.At(row)); !bytes.Equal(heads.Keys.At(row), all[row]) {
				t.Fatalf("key %d is %q, want %q", row, heads.Keys.At(row), all[row])
			}
		}
		want, there := slices.BinarySearchFunc(all, []byte(sought), bytes.Compare)
		if row, found := p.search([]byte(sought)); row != want || found != there {
			t.Fatalf("%q is at %d (%t), want %d (%t)", sought, row, found, want, there)
		}
	})
}

// damage cuts bytes off the end, and flips the bits of a mask from a place on.
func damage(data []byte, cut, at uint16, mask []byte) []byte {
	out := bytes.Clone(data[:max(len(data)-int(cut), 0)])
	for i := 0; i < len(mask) && int(at)+i < len(out); i++ {
		out[int(at)+i] ^= mask[i]
	}
	return out
}

// The checksums are not made to fit: they are what a piece's reader relies on.
func FuzzDamageIsFound(f *testing.F) {
	for _, at := range []uint16{0, atBodyCRC, atHeadSize, atRows, atKeySize, atPrefix, 100} {
		f.Add("ab,abc,12345", uint16(0), at, []byte{0xFF})
	}
	f.Add("1,2", uint16(1), uint16(0), []byte{})
	e := parquetw.NewEncoder()
	f.Fuzz(func(t *testing.T, keys string, cut, at uint16, mask []byte) {
		_, stored := pieceOf(t, e, keys)
		for top, sound := range map[string][]byte{string(rowsBucket): stored, string(spillBucket): seal([]byte(keys))} {
			data := damage(sound, cut, at, mask)
			var err error
			fixture.Bounded(t, len(data), func() { err = check([]byte(top), nil, data) })
			if intact := bytes.Equal(data, sound); intact && err != nil || !intact && !errors.Is(err, ErrDamaged) {
				t.Fatalf("in %s, %x for %x gives: %v", top, data, sound, err)
			}
		}
	})
}
