package format

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"math"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// bufferSize joins small column chunks into one write, and lets large ones pass uncopied.
const bufferSize = 256 << 10

// File is a file that is being written. It is not to appear unless it is committed.
type File interface {
	io.Writer
	Commit(rows int64) error
}

// chunk is rows that are ready for a file.
type chunk struct {
	rows  int
	size  int64
	write func() error
}

// encoder is one format.
type encoder interface {
	// encode gives the rows of some parts from lo up to hi, in chunks of at most limit bytes or of one row.
	encode(parts []parquetw.Part, lo, hi int, limit int64, emit func(chunk) error) error
	start(w *bufio.Writer) error
	end() error
	// overhead is the most bytes that a file has beside its chunks.
	overhead() int64
}

// Series writes rows into as many files as they need.
type Series struct {
	// MaxBytes, if set, is the most that a file may have, unless one row has more.
	MaxBytes int64
	// Create starts the next file.
	Create func() (File, error)

	encoder   encoder
	groupRows int
	buffer    *bufio.Writer

	pending  []parquetw.Part
	from, to int // the rows of pending that are not written yet
	last     int // where its last part starts
	held     int // its bytes

	file       File
	rows, size int64
}

// NewSeries returns a series of files with the given columns, which are found in
// the rows by their ids. The options must be settled. Labels go into a Parquet footer.
func NewSeries(o Options, columns []record.Column, labels map[string]string, create func() (File, error)) (*Series, error) {
	if len(columns) == 0 {
		return nil, errors.New("there are no columns to write; a source that has sent no rows may not have named them")
	}
	const usualRows, cells = 16 << 10, 1 << 20
	s := &Series{Create: create, groupRows: max(min(usualRows, cells/len(columns)), 1), buffer: bufio.NewWriterSize(nil, bufferSize)}
	var err error
	if o.Kind == Parquet {
		s.encoder = newParquet(o, columns, labels)
	} else {
		s.encoder, err = newText(o, columns)
	}
	return s, err
}

// WriteGroup adds a row group, as it is where it can.
func (s *Series) WriteGroup(g *parquetw.RowGroup) error {
	if err := s.flush(s.to); err != nil {
		return err
	}
	return s.encode([]parquetw.Part{g}, 0, g.Rows)
}

// Regroup adds the rows of a row group, so that the same rows give the same files however they are grouped.
func (s *Series) Regroup(g *parquetw.RowGroup) error { return s.hold(g, g.Rows, g.RawSize()) }

// WriteBatch adds a batch that has the files' columns first, in their order.
func (s *Series) WriteBatch(b *record.Batch) error {
	if text, is := s.encoder.(*textEncoder); is && s.pending == nil {
		return text.spell(b.Vectors, b.Len(), s.limit(), s.add)
	}
	const emptyVector = 200
	return s.hold(parquetw.InMemory(b), b.Len(), b.Size()+emptyVector*len(b.Vectors))
}

// hold keeps rows until they fill a row group, or take too much memory.
func (s *Series) hold(part parquetw.Part, rows, size int) error {
	const most = 24 << 20
	s.pending, s.last, s.to, s.held = append(s.pending, part), s.to, s.to+rows, s.held+size
	if s.held > most {
		return s.flush(s.to)
	}
	for s.to-s.from >= s.groupRows {
		if err := s.flush(s.from + s.groupRows); err != nil {
			return err
		}
	}
	return nil
}

// flush writes the pending rows up to one that is in the last part.
func (s *Series) flush(until int) error {
	if until == s.from {
		return nil
	}
	err := s.encode(s.pending, s.from, until)
	if until == s.to {
		s.pending, s.from, s.to = nil, 0, 0
	} else {
		s.pending, s.from, s.to = []parquetw.Part{s.pending[len(s.pending)-1]}, until-s.last, s.to-s.last
	}
	s.last, s.held = 0, 0
	return err
}

func (s *Series) encode(parts []parquetw.Part, lo, hi int) error {
	return s.encoder.encode(parts, lo, hi, s.limit(), s.add)
}

// limit returns the most bytes that a file's chunks may have.
func (s *Series) limit() int64 { return cmp.Or(s.MaxBytes, math.MaxInt64) - s.encoder.overhead() }

func (s *Series) add(c chunk) error {
	if s.rows > 0 && s.size+c.size > s.limit() {
		if err := s.endFile(); err != nil {
			return err
		}
	}
	if err := s.Start(); err != nil {
		return err
	}
	s.rows, s.size = s.rows+int64(c.rows), s.size+c.size
	return c.write()
}

// Start makes sure of a file, also where no row will come: readers learn the columns from it.
func (s *Series) Start() (err error) {
	if s.file != nil {
		return nil
	}
	if s.file, err = s.Create(); err != nil {
		return err
	}
	s.buffer.Reset(s.file)
	return s.encoder.start(s.buffer)
}

// End commits the file in hand. Later rows start another.
func (s *Series) End() error {
	if err := s.flush(s.to); err != nil || s.file == nil {
		return err
	}
	return s.endFile()
}

func (s *Series) endFile() error {
	if err := errors.Join(s.encoder.end(), s.buffer.Flush()); err != nil {
		return err
	}
	file, rows := s.file, s.rows
	s.file, s.rows, s.size = nil, 0, 0
	return file.Commit(rows)
}

// Stream is a [File] for a writer that needs no commit.
type Stream struct {
	io.Writer
	Rows int64
}

// Commit implements [File].
func (s *Stream) Commit(rows int64) error {
	s.Rows += rows
	return nil
}

func rowRange(lo, hi int) []int32 {
	rows := make([]int32, hi-lo)
	for i := range rows {
		rows[i] = int32(lo + i)
	}
	return rows
}
