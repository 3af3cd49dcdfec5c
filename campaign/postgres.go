package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/internal/testpg"
)

const (
	// lateSessions is how many transactions may be open at once.
	lateSessions = 2
	// keyStep is more than the changes of any trial.
	keyStep = 100_000
)

// postgresTable is the table orders, in a database of its own. Some of its changes
// wait in transactions that stay open across requests and runs.
type postgresTable struct {
	past
	db *testpg.Database
	// prompt commits each statement, and late holds the transactions.
	prompt *pgx.Conn
	late   []*pgx.Conn
	random *rand.Rand
	// loaded is the number of rows at the start, and serial the last number given to a change.
	loaded, serial int
	// err is the first failure, which close reports.
	err error
}

// openPostgresTable leaves room between the keys, so that new ones fall into every range.
func openPostgresTable(ctx context.Context, rows int, seed uint64) (*postgresTable, error) {
	db, err := testpg.Create(ctx)
	if err != nil {
		return nil, err
	}
	t := &postgresTable{past: past{}, db: db, random: rand.New(rand.NewPCG(seed, 2)), loaded: rows}
	for range 1 + lateSessions {
		conn, err := pgx.Connect(ctx, db.OwnerURL)
		if err != nil {
			return nil, errors.Join(err, t.close())
		}
		if t.prompt == nil {
			t.prompt = conn
		} else {
			t.late = append(t.late, conn)
		}
	}
	t.exec(t.prompt, `CREATE TABLE orders (id bigint PRIMARY KEY, note text, changed timestamptz NOT NULL DEFAULT now());
		INSERT INTO orders SELECT n * %d, CASE n %% 3 WHEN 1 THEN E'a\tb\n' || n WHEN 2 THEN '' END, now() - interval '9 days'
		FROM generate_series(1, %d) n`, keyStep, rows)
	return t, nil
}

func (t *postgresTable) close() error {
	ctx := context.Background()
	for _, conn := range append(t.late, t.prompt) {
		if conn != nil {
			t.err = errors.Join(t.err, conn.Close(ctx))
		}
	}
	return errors.Join(t.err, t.db.Drop(ctx))
}

func (t *postgresTable) exec(conn *pgx.Conn, format string, args ...any) {
	_, err := conn.Exec(context.Background(), fmt.Sprintf(format, args...))
	t.err = cmp.Or(t.err, err)
}

func (*postgresTable) Columns() []string { return []string{"id", "note", "changed"} }

func (t *postgresTable) Rows() iter.Seq[[]string] {
	// CollectRows reports the query's error.
	rows, _ := t.prompt.Query(context.Background(),
		`SELECT ARRAY[id::text, coalesce(note, $1), to_char(changed AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')] FROM orders`, readback.Null)
	all, err := pgx.CollectRows(rows, pgx.RowTo[[]string])
	t.err = cmp.Or(t.err, err)
	return slices.Values(all)
}

// victim is the condition on a seeded row that no open transaction holds.
func (t *postgresTable) victim() string {
	return fmt.Sprintf("id = (SELECT id FROM orders WHERE id >= %d ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)", t.random.IntN(t.loaded*keyStep))
}

// Churn makes about a quarter of its changes in the late transactions, of which one in three is rolled back.
func (t *postgresTable) Churn(n int) {
	t.remember(t.Rows())
	for range n {
		late := t.late[t.random.IntN(lateSessions)]
		open := late.PgConn().TxStatus() != 'I'
		switch roll := t.random.IntN(24); {
		case roll >= 8:
			t.write(t.prompt)
		case !open:
			t.exec(late, "BEGIN")
			t.write(late)
		case roll == 0:
			t.exec(late, "ROLLBACK")
		case roll <= 2:
			t.exec(late, "COMMIT")
		default:
			t.write(late)
		}
	}
}

func (t *postgresTable) write(conn *pgx.Conn) {
	t.serial++
	newKey := t.random.IntN(t.loaded)*keyStep + t.serial
	switch roll := t.random.IntN(10); {
	case roll < 2:
		t.exec(conn, "INSERT INTO orders VALUES (%d, 'new')", newKey)
	case roll < 3:
		t.exec(conn, "DELETE FROM orders WHERE %s", t.victim())
	case roll < 5:
		t.exec(conn, "UPDATE orders SET id = %d, changed = now() WHERE %s", newKey, t.victim())
	default:
		t.exec(conn, "UPDATE orders SET note = 'change %d', changed = now() WHERE %s", t.serial, t.victim())
	}
}

// ChurnUnseen first commits the late transactions, which would keep the triggers from being switched off.
func (t *postgresTable) ChurnUnseen(n int) {
	t.remember(t.Rows())
	for _, conn := range t.late {
		t.exec(conn, "COMMIT")
	}
	t.exec(t.prompt, "ALTER TABLE orders DISABLE TRIGGER USER")
	for range n {
		t.exec(t.prompt, "UPDATE orders SET note = 'unseen' WHERE %s", t.victim())
	}
	t.exec(t.prompt, "ALTER TABLE orders ENABLE TRIGGER USER")
}
