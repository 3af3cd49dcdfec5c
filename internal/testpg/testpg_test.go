package testpg

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestDatabasesAreApartAndNeedTheirPasswords(t *testing.T) {
	one, other := New(t), New(t)
	one.Exec(t, "CREATE TABLE t (a int)")
	if err := other.Run(t.Context(), "SELECT * FROM t"); err == nil {
		t.Error("one database has the other's table")
	}
	if _, err := pgx.Connect(t.Context(), one.URL); err == nil {
		t.Error("the server asks for no password")
	}
}
