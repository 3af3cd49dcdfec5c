//go:build !lite

package database

import (
	"context"
	"database/sql/driver"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/sqlconn"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// recorder is a database/sql driver that notes what it is sent, and answers queries of the catalogue.
type recorder struct {
	driver.Conn
	log strings.Builder
	// tables has the names that exist, columns describes the entity's, and state is its row in the book.
	tables  map[string]bool
	columns [][]driver.Value
	state   driver.Value
}

func (r *recorder) Connect(context.Context) (driver.Conn, error) { return r, nil }
func (r *recorder) Driver() driver.Driver                        { return nil }
func (r *recorder) Close() error                                 { return nil }
func (r *recorder) CheckNamedValue(*driver.NamedValue) error     { return nil }
func (r *recorder) Commit() error                                { r.log.WriteString("COMMIT\n"); return nil }
func (r *recorder) Rollback() error                              { r.log.WriteString("ROLLBACK\n"); return nil }

func (r *recorder) BeginTx(context.Context, driver.TxOptions) (driver.Tx, error) { return r, nil }

func (r *recorder) Prepare(text string) (driver.Stmt, error) {
	if !strings.HasPrefix(text, "SELECT") || strings.Contains(text, " INTO ") {
		fmt.Fprintln(&r.log, text)
	}
	if name := regexp.MustCompile(`^CREATE .*?\..(\w+)`).FindStringSubmatch(text); name != nil {
		r.tables[name[1]] = true
	}
	return &prepared{recorder: r, text: text}, nil
}

type prepared struct {
	*recorder
	text string
	rows [][]driver.Value
}

func (p *prepared) NumInput() int { return -1 }

func (p *prepared) Exec(args []driver.Value) (driver.Result, error) {
	if len(args) == 0 {
		return driver.ResultNoRows, nil
	}
	if rows, is := args[0].(iter.Seq[[]any]); is {
		for row := range rows {
			fmt.Fprintln(&p.log, "  bulk", row)
		}
	} else if strings.HasPrefix(p.text, "UPDATE") {
		p.state = args[0]
	} else {
		fmt.Fprintln(&p.log, " ", args)
	}
	return driver.ResultNoRows, nil
}

func (p *prepared) Query(args []driver.Value) (driver.Rows, error) {
	switch {
	case strings.Contains(p.text, bookName):
		p.rows = [][]driver.Value{{p.state}}
	case strings.Contains(p.text, "ORDER BY c."):
		p.rows = p.columns
	case len(args) < 2 || p.tables[args[1].(string)]:
		p.rows = [][]driver.Value{{int64(1)}}
	}
	return p, nil
}

func (p *prepared) Columns() []string {
	if len(p.rows) == 0 {
		return nil
	}
	return make([]string, len(p.rows[0]))
}

func (p *prepared) Next(row []driver.Value) error {
	if len(p.rows) == 0 {
		return io.EOF
	}
	copy(row, p.rows[0])
	p.rows = p.rows[1:]
	return nil
}

// oneBatch is a table whose rows, and whose last changes, are a batch.
type oneBatch struct {
	target.Table
	batch   *record.Batch
	counter uint64
	reaches bool
}

func (o oneBatch) Schema() *record.Schema                  { return o.batch.Schema }
func (o oneBatch) Sequence() record.Sequence               { return record.Sequence{Epoch: 1, Counter: o.counter} }
func (o oneBatch) Rows() int64                             { return int64(o.batch.Len()) }
func (o oneBatch) Journalled(record.Sequence) (bool, bool) { return o.reaches, o.reaches }

func (o oneBatch) EachRow(_ record.Op, do func(*record.Batch) error) error { return do(o.batch) }

func (o oneBatch) EachChange(_ record.Sequence, _ uint64, do func(*record.Batch) error) error {
	return do(o.batch)
}

type bed struct {
	*recorder
	target   *Target
	delivery target.Delivery
}

// newBed has the columns Id, Amount, Day and Clock, and then __key, with the given types in the catalogue.
func newBed(scheme string, types ...string) *bed {
	o := Defaults()
	o.URL, o.Schema, o.Password = scheme+"://u@localhost/d", `S"]`, func(context.Context) (string, error) { return "p", nil }
	b := &bed{recorder: &recorder{tables: map[string]bool{}}, target: fixture.Must(New(o))}
	b.target.dial = func(ctx context.Context, _ string) (session, error) {
		link, err := sqlconn.NewLink(ctx, b.recorder)
		return &standardSession{Product: b.target.server.Product, link: link}, err
	}
	for i, name := range []string{"Id", "Amount", "Day", "Clock", "__key"} {
		base, sizes, _ := strings.Cut(types[i], "(")
		var size, scale int64
		_, _ = fmt.Sscanf(sizes, "%d,%d", &size, &scale)
		b.columns = append(b.columns, []driver.Value{name, base, types[i], size, scale, int64(1), nil, nil, nil})
	}
	b.columns[4][6] = int64(1)
	b.delivery = target.Delivery{Entity: "e", Now: time.Unix(0, 0), SaveNotes: func(notes string) error { b.delivery.Notes = notes; return nil }}
	return b
}

func (b *bed) publish(reaches bool, amount record.Type, rows ...fixture.Row) error {
	schema := &record.Schema{Key: []int{0}, Columns: []record.Column{
		{Name: "Id", Type: record.Type{Kind: record.Text}}, {Name: "Amount", Type: amount},
		{Name: "Day", Type: record.Type{Kind: record.Date}}, {Name: "Clock", Type: record.Type{Kind: record.TimeMicros}},
	}}
	table := oneBatch{batch: fixture.Must(fixture.Batch(schema, rows...)), counter: uint64(b.log.Len() + 1), reaches: reaches}
	table.batch.Counters = make([]uint64, len(rows))
	b.delivery.Table = table
	_, err := b.target.Publish(context.Background(), b.delivery)
	return err
}

func decimal(precision, scale int) record.Type {
	return record.Type{Kind: record.Decimal, Precision: precision, Scale: scale}
}

func row(op record.Op, cells ...string) fixture.Row { return fixture.Row{Op: op, Cells: cells} }

func hanaBed() *bed {
	return newBed("hdb", "NVARCHAR(5000)", "DECIMAL(9,2)", "DATE", "NVARCHAR(5000)", "NVARCHAR(5000)")
}

func sqlServerBed() *bed {
	return newBed("sqlserver", "nvarchar(max)", "decimal(9,2)", "date", "nvarchar(4000)", "nvarchar(450)")
}

func TestTheStatements(t *testing.T) {
	for file, b := range map[string]*bed{"testdata/hana.txt": hanaBed(), "testdata/sqlserver.txt": sqlServerBed()} {
		fixture.Check(t, b.publish(false, decimal(9, 2), row(record.Load, "A ", "1.50-", "99991231", "240000")))
		b.log.WriteString("\n")
		fixture.Check(t, b.publish(true, decimal(12, 3), row(record.Update, "a'", "0.001", "", ""), row(record.Delete, "A ")))
		b.log.WriteString("\n")
		fixture.Check(t, b.publish(false, record.Type{Kind: record.Float}, row(record.Load, "b", "0.1")))
		b.log.WriteString("\n")
		b.target.o.Mode, b.target.o.Truncate, b.state = History, true, nil
		for _, name := range []string{target.OperationColumn, target.SequenceColumn, target.TimestampColumn} {
			b.columns = append(b.columns, []driver.Value{name, "other", "other", nil, nil, nil, nil, nil, nil})
		}
		fixture.Check(t, b.publish(false, decimal(9, 2), row(record.Load, "c", "2")))
		fixture.Same(t, b.log.String(), strings.ReplaceAll(string(fixture.Must(os.ReadFile(file))), "\r", ""))
	}
}

func TestValuesThatAServerWouldChangeAreRefused(t *testing.T) {
	fixture.Check(t, sqlServerBed().publish(false, decimal(9, 2), row(record.Load, strings.Repeat("🚚", 225))))
	fixture.Fails(t, sqlServerBed().publish(false, decimal(9, 2), row(record.Load, strings.Repeat("🚚", 225)+"x")), "[__key] has a value that is too long")
	fixture.Fails(t, hanaBed().publish(false, decimal(9, 2), row(record.Load, "a", "", "15821010")), `"Day" has a value`)

	w := writer{table: &table{dialect: sqlServer()}, shape: shape{columns: []record.Column{{Type: record.Type{Kind: record.Float}}}}, declared: []declared{{}}}
	fixture.Fails(t, w.check(0, &record.Vector{Index: []int32{0}, Ints: []int64{int64(math.Float64bits(math.Inf(1)))}}), "cannot hold")

	b := sqlServerBed()
	b.tables["e"], b.columns[4][7], b.target.o.Truncate = true, "SQL_Latin1_General_CP1_CI_AS", true
	fixture.Fails(t, b.publish(false, decimal(9, 2)), "Latin1_General_100_BIN2")
}

func TestMistakesInTheOptions(t *testing.T) {
	for want, mistake := range map[string]func(*Options){
		"only {entity}":    func(o *Options) { o.Table = "{name}" },
		"another `schema`": func(o *Options) { o.Schema = strings.Repeat("s", 64) },
		"url must be":      func(o *Options) { o.URL = "mysql://u@localhost/d" },
	} {
		o := Defaults()
		o.URL = "postgres://u@localhost/d"
		mistake(&o)
		_, err := New(o)
		fixture.Fails(t, err, want)
	}
	fixture.Fails(t, hanaBed().target.Check(t.Context(), "Spile_Tables"), "keeps its cursors")
}
