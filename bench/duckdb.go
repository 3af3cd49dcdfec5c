package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/sapsim"
)

// duckDB runs the duckdb command on bare CSV bodies, at the settings under
// which it is fastest: every core, declared types, no index, any row order and
// its newest storage format.
type duckDB struct{ data data }

func (d duckDB) name() string { return "DuckDB" }

// offer has nothing to do: DuckDB reads an input where it lies.
func (d duckDB) offer(job, input) error { return nil }

func (d duckDB) loadRows(ctx context.Context, j job) (outcome, error) {
	cells := "* EXCLUDE (operation)"
	if c := j.shaping.pseudonym; c != "" {
		cells += fmt.Sprintf(" REPLACE (%s AS %s)", hmacOf(c), c)
	}
	// Writing each row group as it fills is faster, and halves the memory.
	return d.sql(ctx, database(j.dir), fmt.Sprintf("SET write_buffer_row_group_count = 1; CREATE TABLE orders AS SELECT %s FROM %s WHERE %s",
		cells, d.readCSV(filepath.Join(d.data.folder(j.load), "*.csv")), cmp.Or(j.shaping.filter, "true")))
}

// hmacOf spells HMAC-SHA-256 out, since DuckDB has only the hash.
func hmacOf(column string) string {
	padded := func(pad byte) []byte {
		key := bytes.Repeat([]byte{pad}, sha256.BlockSize)
		for i := range len(secret) {
			key[i] ^= secret[i]
		}
		return key
	}
	return fmt.Sprintf("sha256(unhex('%x') || unhex(sha256(unhex('%x') || encode(%s))))", padded(0x5c), padded(0x36), column)
}

// apply relies on what spile cannot: no key occurs twice in a package. Unless the
// case is folded, it leaves the changes in the write-ahead log, as spile leaves them in overlays.
func (d duckDB) apply(ctx context.Context, j job) (outcome, error) {
	packages, err := filepath.Glob(filepath.Join(d.data.folder(j.changes), "*.csv"))
	if err != nil {
		return outcome{}, err
	}
	var sameKey []string
	for _, name := range d.data.key() {
		sameKey = append(sameKey, fmt.Sprintf("orders.%s = changes.%[1]s", name))
	}
	script := "SET checkpoint_threshold = '1GB'; PRAGMA disable_checkpoint_on_shutdown; CREATE TEMP MACRO package(path) AS TABLE FROM " + d.readFrom("path") + ";"
	for _, path := range packages {
		script += fmt.Sprintf(`BEGIN;
			CREATE OR REPLACE TEMP TABLE changes AS FROM package(%s);
			DELETE FROM orders USING changes WHERE %s;
			INSERT INTO orders SELECT * EXCLUDE (operation) FROM changes WHERE operation <> 'D';
			COMMIT;`, quote(path), strings.Join(sameKey, " AND "))
	}
	if j.folded {
		script += "CHECKPOINT"
	}
	return d.sql(ctx, database(j.dir), script)
}

// settle spares the timed step the replay of the write-ahead log.
func (d duckDB) settle(ctx context.Context, j job) error {
	_, err := d.sql(ctx, database(j.dir), "CHECKPOINT")
	return err
}

func (d duckDB) write(ctx context.Context, j job, e export, to string) (outcome, error) {
	settings := "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
	switch {
	case e.format != "":
		settings = "FORMAT " + strings.TrimSuffix(e.format, "l")
	case e.partitionBy != "":
		settings += ", ROW_GROUP_SIZE 16384, PARTITION_BY (" + e.partitionBy + ")"
	case !e.scanned:
		// Small row groups are the fastest to write, and its usual ones to read.
		settings += ", ROW_GROUP_SIZE 16384"
	}
	return d.sql(ctx, database(j.dir), fmt.Sprintf("COPY (SELECT %s FROM orders WHERE %s) TO %s (%s)", cmp.Or(e.columns, "*"), cmp.Or(e.where, "true"), quote(to), settings))
}

func database(dir string) string { return filepath.Join(dir, stateFolder, "bench.duckdb") }

func (d duckDB) sql(ctx context.Context, database, statements string) (outcome, error) {
	return execute(ctx, "duckdb", "-no-init", "-bail", "-noheader", "-list", "-storage-version", "latest", database,
		"SET preserve_insertion_order = false; "+statements)
}

func (d duckDB) readCSV(path string) string { return d.readFrom(quote(path)) }

// readFrom gives the values that spile gives: initial dates are null, blank text
// is not, and the packed timestamp, whose seventh digit is 0, is a timestamp.
func (d duckDB) readFrom(path string) string {
	var columns, cells strings.Builder
	for _, c := range d.data.columns {
		parsed, cell := sqlType(c), "%q"
		switch {
		case c.Type == "RAW":
			parsed, cell = "VARCHAR", "unhex(%q)"
		case c.Type == "DEC" && c.Length > 18 && c.Domain != "TZNTSTMPL":
			// DuckDB parses up to 18 digits far faster, and the values have no more.
			parsed, cell = fmt.Sprintf("DECIMAL(18,%d)", c.Decimals), "%q::"+parsed
		}
		fmt.Fprintf(&columns, "%q: '%s', ", c.Name, parsed)
		fmt.Fprintf(&cells, cell+" AS %[1]q, ", c.Name)
	}
	return fmt.Sprintf(`(SELECT %s operation FROM read_csv(%s, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', new_line = '\n',
		nullstr = ['0000-00-00', '0.0000000'], timestampformat = '%%Y%%m%%d%%H%%M%%S.%%n', columns = {%soperation: 'VARCHAR'}))`, &cells, path, &columns)
}

// sqlType is the type that spile writes. TIMESTAMP stands in for TIMESTAMPTZ,
// which is stored alike and is slower for DuckDB to parse.
func sqlType(c sapsim.Column) string {
	switch {
	case c.Domain == "TZNTSTMPL":
		return "TIMESTAMP"
	case c.Type == "CURR":
		return fmt.Sprintf("DECIMAL(%d,3)", c.Length+3)
	case c.Type == "DEC":
		return fmt.Sprintf("DECIMAL(%d,%d)", c.Length, c.Decimals)
	}
	return cmp.Or(map[string]string{"DATS": "DATE", "INT4": "INTEGER", "RAW": "BLOB"}[c.Type], "VARCHAR")
}

// fingerprint prints the row count and a sum of row hashes of an export.
func (d duckDB) fingerprint(ctx context.Context, e export, path string) (outcome, error) {
	var cells, types []string
	for _, c := range d.data.columns {
		if e.columns != "" && !slices.Contains(strings.Split(e.columns, ","), c.Name) {
			continue
		}
		cell := fmt.Sprintf("%q", c.Name)
		if types = append(types, fmt.Sprintf("%s: '%s'", cell, sqlType(c))); sqlType(c) == "TIMESTAMP" {
			cell = "epoch_us(" + cell + ")"
		}
		cells = append(cells, cell)
	}
	source, columns := "read_parquet("+quote(path)+")", "columns = {"+strings.Join(types, ", ")+"}"
	switch {
	case e.partitionBy != "":
		source = "read_parquet(" + quote(filepath.Join(path, "*", "*.parquet")) + ", hive_partitioning = true, hive_types_autocast = false)"
	case e.format == "csv":
		source = "read_csv(" + quote(path) + `, auto_detect = false, header = true, quote = '"', escape = '"', allow_quoted_nulls = false, ` + columns + ")"
	case e.format == "jsonl":
		source = "read_ndjson(" + quote(path) + ", " + columns + ")"
	}
	return d.sql(ctx, ":memory:", fmt.Sprintf("SELECT count(*) || ' rows, hash ' || sum(hash(%s)) FROM %s", strings.Join(cells, ", "), source))
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
