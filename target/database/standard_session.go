//go:build !lite

package database

import (
	"context"
	"database/sql"
	"iter"
	"math"
	"time"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
)

// standardSession is SAP HANA or SQL Server, through database/sql.
type standardSession struct {
	sqlconn.Product
	link *sqlconn.Link
	tx   *sql.Tx
}

func (s *standardSession) begin(ctx context.Context) (err error) {
	s.tx, err = s.link.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	return err
}

func (s *standardSession) end(_ context.Context, commit bool) error {
	if commit {
		return s.tx.Commit()
	}
	return s.tx.Rollback()
}

func (st statement) arguments() []any {
	args := make([]any, len(st.args))
	for i, arg := range st.args {
		args[i] = arg
	}
	return args
}

func (s *standardSession) exec(ctx context.Context, st statement) error {
	_, err := s.tx.ExecContext(ctx, st.text, st.arguments()...)
	return err
}

func (s *standardSession) query(ctx context.Context, st statement) (all [][]string, err error) {
	rows, err := s.tx.QueryContext(ctx, st.text, st.arguments()...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, cells := make([]string, len(columns)), make([]any, len(columns))
		for i := range cells {
			cells[i] = (*blankIfNull)(&row[i])
		}
		all, err = append(all, row), rows.Scan(cells...)
	}
	if err != nil {
		return nil, err
	}
	return all, rows.Err()
}

type blankIfNull string

func (b *blankIfNull) Scan(value any) error {
	var text sql.NullString
	err := text.Scan(value)
	*b = blankIfNull(text.String)
	return err
}

func (s *standardSession) send(ctx context.Context, into string, p parcel) error {
	if s.Product == sqlconn.SQLServer {
		// Without these a bulk copy passes over a table's rules, and takes a null for its column's default.
		into = mssql.CopyIn(into, mssql.BulkOptions{CheckConstraints: true, FireTriggers: true, KeepNulls: true}, names(p.columns)...)
	}
	prepared, err := s.tx.PrepareContext(ctx, into)
	if err != nil {
		return err
	}
	defer prepared.Close()
	if s.Product == sqlconn.HANA {
		_, err = prepared.ExecContext(ctx, p.values())
		return err
	}
	for row := range p.values() {
		if _, err := prepared.ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	_, err = prepared.ExecContext(ctx)
	return err
}

func (s *standardSession) close() {
	if s.tx != nil {
		_ = s.tx.Rollback()
	}
	_ = s.link.Close()
}

// values gives each row as the drivers take it. It holds until the next.
func (p parcel) values() iter.Seq[[]any] {
	return func(yield func([]any) bool) {
		values := make([]any, len(p.columns))
		for _, row := range p.rows {
			for c := range values {
				values[c] = value(&p.vectors[c], int(p.vectors[c].Index[row]), p.columns[c].Type)
			}
			if !yield(values) {
				return
			}
		}
	}
}

// value gives a decimal as text, which both drivers convert exactly.
func value(v *record.Vector, i int, t record.Type) any {
	if i == int(record.Null) {
		return nil
	}
	switch t.Kind {
	case record.Binary:
		return append([]byte{}, v.Blobs.At(i)...)
	case record.Boolean:
		return v.Ints[i] == 1
	case record.Int32, record.Int64:
		return v.Ints[i]
	case record.Float:
		return math.Float64frombits(uint64(v.Ints[i]))
	case record.Date:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Ints[i]))
	case record.Timestamp:
		return time.UnixMicro(v.Ints[i]).UTC()
	}
	return string(appendCell(nil, v, i, &t))
}
