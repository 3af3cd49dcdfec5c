//go:build !lite

package database

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target/format"
)

// postgresSession sends rows by COPY.
type postgresSession struct {
	conn *pgconn.PgConn
	// spellers keep their memory from one parcel to the next, by where those go.
	spellers map[string]*format.Speller
}

// The cursor must be read as it is once the lock has been won.
func (s *postgresSession) begin(ctx context.Context) error {
	s.spellers = map[string]*format.Speller{}
	return s.exec(ctx, statement{text: "BEGIN ISOLATION LEVEL READ COMMITTED"})
}

func (s *postgresSession) end(ctx context.Context, commit bool) error {
	if commit {
		return s.exec(ctx, statement{text: "COMMIT"})
	}
	return s.exec(ctx, statement{text: "ROLLBACK"})
}

func (s *postgresSession) exec(ctx context.Context, st statement) error {
	_, err := s.query(ctx, st)
	return err
}

func (s *postgresSession) query(ctx context.Context, st statement) (rows [][]string, err error) {
	params := make([][]byte, len(st.args))
	for i, arg := range st.args {
		if at, is := arg.(time.Time); is {
			arg = at.Format(time.RFC3339Nano)
		}
		params[i] = fmt.Append([]byte{}, arg)
	}
	result := s.conn.ExecParams(ctx, st.text, params, nil, nil, nil).Read()
	for _, cells := range result.Rows {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = string(cell)
		}
		rows = append(rows, row)
	}
	return rows, result.Err
}

func (s *postgresSession) send(ctx context.Context, into string, p parcel) error {
	if s.spellers[into] == nil {
		s.spellers[into] = format.NewDelimited(p.columns, "\t", `\N`, appendCopied)
	}
	s.spellers[into].Take(p.vectors)
	_, err := s.conn.CopyFrom(ctx, &lines{speller: s.spellers[into], rows: p.rows},
		fmt.Sprintf("COPY %s (%s) FROM STDIN", into, list(quoted(sqlconn.Postgres, p.columns))))
	return err
}

func (s *postgresSession) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx)
}

// lines spells rows as they are read, so that the server works meanwhile.
type lines struct {
	speller *format.Speller
	rows    []int32
	spelt   bytes.Buffer
}

func (l *lines) Read(into []byte) (int, error) {
	for ; len(l.rows) > 0 && l.spelt.Len() < len(into); l.rows = l.rows[1:] {
		l.spelt.Write(append(l.speller.AppendRow(l.spelt.AvailableBuffer(), int(l.rows[0])), '\n'))
	}
	if l.spelt.Len() == 0 {
		return 0, io.EOF
	}
	return l.spelt.Read(into)
}

// zeroByte stands for one in PostgreSQL's text, which cannot hold it. A key's text has the same.
const zeroByte = "\uFFFD00"

// appendCopied spells a value in COPY's text format.
func appendCopied(dst []byte, v *record.Vector, i int, t *record.Type) []byte {
	if t.Kind == record.Binary {
		return hex.AppendEncode(append(dst, `\\x`...), v.Blobs.At(i))
	}
	if !t.IsText() {
		return appendCell(dst, v, i, t)
	}
	for _, c := range v.Blobs.At(i) {
		switch c {
		case 0:
			dst = append(dst, zeroByte...)
		case '\\', '\t':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
