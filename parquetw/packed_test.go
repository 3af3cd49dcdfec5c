package parquetw_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// column is a batch of one column.
func column(t *testing.T, of record.Type, cells []string) *record.Batch {
	rows := make([]fixture.Row, len(cells))
	for i, cell := range cells {
		rows[i] = fixture.Row{Op: record.Load, Cells: []string{cell}}
	}
	b, err := fixture.Batch(&record.Schema{Columns: []record.Column{{ID: 1, Name: "C", Type: of}}}, rows...)
	fixture.Check(t, err)
	return b
}

func inOrder(n int) (rows []int32) {
	for row := range int32(n) {
		rows = append(rows, row)
	}
	return rows
}

func learn(t *testing.T, e *parquetw.Encoder, b *record.Batch) *parquetw.Lexicon {
	l, err := e.Learn([]parquetw.Part{parquetw.InMemory(b)}, b.Schema.Stored(), inOrder(b.Len()))
	fixture.Check(t, err)
	return l
}

// pack returns some rows as parts, and their size.
func pack(t *testing.T, e *parquetw.Encoder, b *record.Batch, groups [][]int32, l *parquetw.Lexicon) (parts []parquetw.Part, size int) {
	bodies := make([][]byte, len(groups))
	fixture.Check(t, e.Pack(bodies, []parquetw.Part{parquetw.InMemory(b)}, b.Schema.Stored(), groups, l))
	for i, body := range bodies {
		parts, size = append(parts, parquetw.Packed(slices.Clip(body), b.Schema.Stored(), len(groups[i]), l)), size+len(body)
	}
	return parts, size
}

// spelt decodes the parts' rows, and spells them with no zeros at the end of a fraction.
func spelt(t *testing.T, e *parquetw.Encoder, parts []parquetw.Part, of record.Type, rows []int32) (cells []string) {
	vectors, err := e.Decode(parts, []record.Column{{ID: 1, Type: of}}, rows)
	fixture.Check(t, err)
	for row := range rows {
		cell, _ := vectors[0].Format(row, of)
		if of.Scale > 0 {
			cell = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
		}
		cells = append(cells, cell)
	}
	return cells
}

func TestPackedRowsReadBack(t *testing.T) {
	random, e := rand.New(rand.NewPCG(3, 4)), parquetw.NewEncoder()
	for bits := 1; bits <= 72; bits++ {
		// Some values are in the lexicon, some are null, and the rest have up to so many bits.
		cells := func(usual int, prefix string) (cells []string) {
			for range 700 {
				switch x := new(big.Int).SetBits([]big.Word{big.Word(random.Uint64()), big.Word(random.Uint64())}); {
				case random.IntN(100) < usual:
					cells = append(cells, []string{"", "7", "-1", prefix + "12"}[random.IntN(4)])
				default:
					cells = append(cells, prefix+x.Sub(x.Rsh(x, uint(128-bits)), new(big.Int).Lsh(big.NewInt(1), uint(bits-1))).String())
				}
			}
			return cells
		}
		wide := record.Type{Kind: record.Decimal, Precision: 23}
		for _, c := range []struct {
			stored, read record.Type
			prefix       string
		}{
			{wide, wide, ""}, {wide, record.Type{Kind: record.Decimal, Precision: 30, Scale: 3}, ""},
			{record.Type{Kind: record.Text}, record.Type{Kind: record.Text}, strings.Repeat("x", bits/8*9)},
		} {
			lexicon := learn(t, e, column(t, c.stored, cells(100*random.IntN(2), c.prefix)))
			// A row group comes first, as the blocks do that a load began with.
			want := cells(50, c.prefix)
			b := column(t, c.stored, want)
			groups, err := e.Encode([]parquetw.Part{parquetw.InMemory(b)}, b.Schema.Stored(), [][]int32{inOrder(b.Len())}, parquetw.Zstd)
			fixture.Check(t, err)
			parts := []parquetw.Part{groups[0]}
			for _, usual := range []int{0, 99, 50, 100} {
				more, rows := cells(usual, c.prefix), inOrder(700)
				random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
				packed, _ := pack(t, e, column(t, c.stored, more), slices.Collect(slices.Chunk(rows, 1+random.IntN(300))), lexicon)
				parts = append(parts, packed...)
				for _, row := range rows {
					want = append(want, more[row])
				}
			}
			for row, got := range spelt(t, e, parts, c.read, inOrder(len(want))) {
				if got != want[row] {
					t.Fatalf("%d bits of %v read as %v: row %d is %q, want %q", bits, c.stored, c.read, row, got, want[row])
				}
			}
		}
	}
}

func TestALexiconOfAWiderTypeIsNotUsed(t *testing.T) {
	e := parquetw.NewEncoder()
	narrow, wide := record.Type{Kind: record.Decimal, Precision: 9, Scale: 2}, record.Type{Kind: record.Decimal, Precision: 12, Scale: 5}
	lexicon := learn(t, e, column(t, wide, []string{"0.001", "0.001"}))
	parts, _ := pack(t, e, column(t, narrow, []string{"1.00"}), [][]int32{{0}}, lexicon)
	if got := spelt(t, e, parts, wide, []int32{0}); got[0] != "1" {
		t.Errorf("1.00 came back as %s", got[0])
	}
}

func TestAChunkHoldsALongValueOnce(t *testing.T) {
	var cells []string
	for i := range 200 {
		cells = append(cells, fmt.Sprintf("%01000d", i%2))
	}
	e, text := parquetw.NewEncoder(), record.Type{Kind: record.Text}
	parts, size := pack(t, e, column(t, text, cells), [][]int32{inOrder(len(cells))}, nil)
	if !slices.Equal(spelt(t, e, parts, text, inOrder(len(cells))), cells) || size > 2200 {
		t.Errorf("two values of 1,000 bytes take %d, or do not read back", size)
	}
}
