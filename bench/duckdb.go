package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spile-agent/spile/internal/sapsim"
)

// duckDB runs the duckdb command on bare CSV bodies, at the settings under
// which it is fastest: every core, declared types, no index, any row order and
// its newest storage format.
type duckDB struct {
	binary  string
	data    data
	columns []sapsim.Column
}

func newDuckDB(d data) (duckDB, error) {
	binary, err := exec.LookPath("duckdb")
	if err != nil {
		return duckDB{}, err
	}
	db := duckDB{binary: binary, data: d}
	err = d.withOrders(func(e *sapsim.Entity) error {
		db.columns = e.Definition()
		return nil
	})
	return db, err
}

func (d duckDB) name() string { return "DuckDB" }

// offer has nothing to do: DuckDB reads an input where it lies.
func (d duckDB) offer(string, input) error { return nil }

func (d duckDB) load(ctx context.Context, dir string, in input) (outcome, error) {
	// Writing each row group as it fills is faster, and halves the memory.
	return d.sql(ctx, database(dir), `SET write_buffer_row_group_count = 1;
		CREATE TABLE orders AS SELECT * EXCLUDE (operation) FROM `+d.readCSV(in))
}

// apply relies on what spile cannot: no key occurs twice in the changes. It
// leaves them durable in the write-ahead log, as spile leaves them in overlays.
func (d duckDB) apply(ctx context.Context, dir string, in input) (outcome, error) {
	return d.sql(ctx, database(dir), `SET checkpoint_threshold = '1GB';
		PRAGMA disable_checkpoint_on_shutdown;
		BEGIN;
		CREATE TEMP TABLE changes AS FROM `+d.readCSV(in)+`;
		DELETE FROM orders USING changes WHERE orders.SalesOrder = changes.SalesOrder;
		INSERT INTO orders SELECT * EXCLUDE (operation) FROM changes WHERE operation <> 'D';
		COMMIT`)
}

// settle spares the timed step the replay of the write-ahead log.
func (d duckDB) settle(ctx context.Context, dir string) error {
	_, err := d.sql(ctx, database(dir), "CHECKPOINT")
	return err
}

func (d duckDB) export(ctx context.Context, dir, to, partitionBy string) (outcome, error) {
	settings := "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 16384"
	if partitionBy != "" {
		settings += ", PARTITION_BY (" + partitionBy + ")"
	}
	return d.sql(ctx, database(dir), fmt.Sprintf("COPY orders TO %s (%s)", quote(to), settings))
}

func database(dir string) string { return filepath.Join(dir, stateFolder, "bench.duckdb") }

func (d duckDB) sql(ctx context.Context, database, statements string) (outcome, error) {
	return execute(ctx, d.binary, "-no-init", "-bail", "-noheader", "-list", "-storage-version", "latest", database,
		"SET preserve_insertion_order = false; "+statements)
}

// readCSV gives the values that spile gives: initial dates are null, blank text
// is not, and the packed timestamp, whose seventh digit is 0, is a timestamp.
func (d duckDB) readCSV(in input) string {
	var columns strings.Builder
	for _, c := range d.columns {
		fmt.Fprintf(&columns, "%s: '%s', ", c.Name, sqlType(c))
	}
	return fmt.Sprintf(`read_csv(%s, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n',
		nullstr = ['0000-00-00', '0.0000000'], timestampformat = '%%Y%%m%%d%%H%%M%%S.%%n', columns = {%soperation: 'VARCHAR'})`,
		quote(filepath.Join(d.data.folder(in), "*.csv")), &columns)
}

// sqlType is the type that spile writes. TIMESTAMP stands in for TIMESTAMPTZ,
// which is stored alike and is slower for DuckDB to parse.
func sqlType(c sapsim.Column) string {
	switch {
	case c.Domain == "TZNTSTMPL":
		return "TIMESTAMP"
	case c.Type == "DATS":
		return "DATE"
	case c.Type == "CURR":
		return fmt.Sprintf("DECIMAL(%d,3)", c.Length+3)
	case c.Type == "DEC":
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Length, c.Decimals)
	}
	return "VARCHAR"
}

// fingerprint returns the row count and a sum of row hashes of an export.
func (d duckDB) fingerprint(ctx context.Context, export string, partitioned bool) (string, error) {
	source := quote(export)
	if partitioned {
		source = quote(filepath.Join(export, "*", "*.parquet")) + ", hive_partitioning = true, hive_types_autocast = false"
	}
	var cells []string
	for _, c := range d.columns {
		if sqlType(c) == "TIMESTAMP" {
			cells = append(cells, "epoch_us("+c.Name+")")
		} else {
			cells = append(cells, c.Name)
		}
	}
	result, err := d.sql(ctx, ":memory:", fmt.Sprintf(
		"SELECT count(*) || ' rows, hash ' || sum(hash(%s)) FROM read_parquet(%s)", strings.Join(cells, ", "), source))
	return result.stdout, err
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
