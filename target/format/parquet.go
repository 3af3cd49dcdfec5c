package format

import (
	"bufio"
	"slices"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

type parquetEncoder struct {
	*parquetw.Encoder
	codec parquetw.Codec
	// in are the columns as they come, and out as they are written.
	in, out []record.Column
	labels  map[string]string
	file    *parquetw.Writer
}

// Columns returns columns with the types that they have in the files.
func (o Options) Columns(columns []record.Column) []record.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if o.Spark && (c.Type.Kind == record.TimeText || c.Type.Kind == record.TimeMillis) {
			columns[i].Type.Kind = record.TimeMicros
		}
	}
	return columns
}

func newParquet(o Options, columns []record.Column, labels map[string]string) *parquetEncoder {
	return &parquetEncoder{Encoder: parquetw.NewEncoder(), codec: o.Codec, in: columns, out: o.Columns(columns), labels: labels}
}

func (e *parquetEncoder) start(w *bufio.Writer) error {
	e.file = parquetw.NewWriter(w, e.out, e.labels)
	return nil
}

func (e *parquetEncoder) end() error { return e.file.Close() }

// footerShare is the most that the columns take in a footer, once or for a row group, beside their bounds.
func (e *parquetEncoder) footerShare() (size int64) {
	for _, c := range e.out {
		size += int64(80 + len(c.Name))
	}
	return size
}

func (e *parquetEncoder) overhead() int64 {
	size := 140 + e.footerShare()
	for key, value := range e.labels {
		size += int64(len(key) + len(value) + 10)
	}
	return size
}

func (e *parquetEncoder) encode(parts []parquetw.Part, lo, hi int, limit int64, emit func(chunk) error) error {
	g, err := e.group(parts, lo, hi)
	if err != nil {
		return err
	}
	if size := int64(g.StoredSize()) + e.footerShare(); size <= limit || hi-lo == 1 {
		return emit(chunk{g.Rows, size, func() error { return e.file.Write(g) }})
	}
	if err := e.encode(parts, lo, (lo+hi)/2, limit, emit); err != nil {
		return err
	}
	return e.encode(parts, (lo+hi)/2, hi, limit, emit)
}

func (e *parquetEncoder) group(parts []parquetw.Part, lo, hi int) (*parquetw.RowGroup, error) {
	rows := rowRange(lo, hi)
	if g, is := parts[0].(*parquetw.RowGroup); is && len(parts) == 1 && g.Rows == hi-lo && g.Fits(e.out, e.codec) {
		return g, nil
	}
	if !slices.Equal(e.in, e.out) {
		vectors, err := e.Decode(parts, e.in, rows)
		if err != nil {
			return nil, err
		}
		for i, c := range e.in {
			if c != e.out[i] {
				vectors[i] = vectors[i].AsMicros(c.Type.Kind)
			}
		}
		parts, rows = []parquetw.Part{parquetw.InMemory(&record.Batch{Schema: &record.Schema{Columns: e.out}, Vectors: vectors})}, rowRange(0, hi-lo)
	}
	groups, err := e.Encode(parts, e.out, [][]int32{rows}, e.codec)
	return groups[0], err
}
