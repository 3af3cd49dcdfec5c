//go:build !lite

package conformance_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/testpg"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
)

func TestDatabaseUpsert(t *testing.T)  { conform(t, startPostgres("upsert")) }
func TestDatabaseHistory(t *testing.T) { conform(t, startPostgres("history")) }

func startPostgres(mode string) start {
	return func(t *testing.T, folder string) subject { return newPostgres(t).subject(folder, "mode: "+mode) }
}

// postgres is a database on a real server.
type postgres struct {
	*testpg.Database
	t    *testing.T
	conn *pgx.Conn
}

func newPostgres(t *testing.T) *postgres {
	db := testpg.New(t)
	p := &postgres{db, t, db.Connect(t)}
	p.run("SET TimeZone = 'UTC'")
	return p
}

func (p *postgres) subject(folder, settings string) subject {
	address := fixture.Must(url.Parse(p.URL))
	s := subject{cell: func(cell string) string { return strings.ReplaceAll(cell, "\x00", "\uFFFD") }}
	address.Host, s.down = relayTo(p.t, address.Host)
	fixture.Check(p.t, os.WriteFile(filepath.Join(folder, "password"), []byte(p.Password), 0o600))
	s.settings = fmt.Sprintf("kind: database, url: %q, password_file: password, %s", address, settings)
	s.read = func(entity string) ([]string, [][]string) {
		if strings.Contains(settings, "history") {
			return p.present(folder, entity)
		}
		return p.rows(fmt.Sprintf("TABLE %q", entity))
	}
	return s
}

func (p *postgres) rig(s shape, settings string) *rig {
	return newRig(p.t, func(_ *testing.T, folder string) subject { return p.subject(folder, settings) }, s)
}

func (p *postgres) run(sql string) []*pgconn.Result {
	p.t.Helper()
	results, err := p.conn.PgConn().Exec(context.Background(), sql).ReadAll()
	fixture.Check(p.t, err)
	return results
}

func (p *postgres) cell(sql string) string {
	p.t.Helper()
	return string(p.run(sql)[0].Rows[0][0])
}

// rows leaves out spile's own columns.
func (p *postgres) rows(sql string) (columns []string, rows [][]string) {
	p.t.Helper()
	result := p.run(sql)[0]
	rows = make([][]string, len(result.Rows))
	for c, f := range result.FieldDescriptions {
		if strings.HasPrefix(f.Name, "__") {
			continue
		}
		columns = append(columns, f.Name)
		for i, row := range result.Rows {
			rows[i] = append(rows[i], spellPostgres(row[c], f.DataTypeOID))
		}
	}
	return columns, rows
}

func spellPostgres(value []byte, oid uint32) string {
	cell := string(value)
	switch {
	case value == nil:
		return readback.Null
	case oid == pgtype.NumericOID && strings.Contains(cell, "."):
		return strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
	case oid == pgtype.Float8OID:
		return strconv.FormatFloat(fixture.Must(strconv.ParseFloat(cell, 64)), 'g', -1, 64)
	case oid == pgtype.BoolOID:
		return strconv.FormatBool(cell == "t")
	case oid == pgtype.ByteaOID:
		return strings.ToUpper(cell[2:])
	case oid == pgtype.TimestamptzOID:
		return fixture.Must(time.Parse("2006-01-02 15:04:05-07", cell)).Format("2006-01-02T15:04:05.000000Z")
	}
	return keyEscape.ReplaceAllString(cell, "\uFFFD")
}

// present runs the manual's query for the present rows of a history.
func (p *postgres) present(folder, entity string) ([]string, [][]string) {
	p.t.Helper()
	manual := string(fixture.Must(os.ReadFile("../../docs/database.md")))
	query := regexp.MustCompile("(?s)```sql\n(SELECT.*?)```").FindStringSubmatch(manual)[1]
	// The key is what the entity has now.
	store := fixture.Must(kv.Open(filepath.Join(folder, "state", "e.db"), kv.Options{Journal: true}))
	defer store.Close()
	var key string
	fixture.Check(p.t, store.View(func(v *kv.View) error {
		key = `"` + strings.Join(v.Schema().KeyNames(), `", "`) + `"`
		if slices.ContainsFunc(v.Schema().KeyOnly().Columns, func(c record.Column) bool { return !c.Type.IsText() }) {
			key = `"__key"`
		}
		return nil
	}))
	return p.rows(strings.NewReplacer("salesorder", entity, `"SalesOrder"`, key).Replace(query))
}
