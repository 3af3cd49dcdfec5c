package rfctable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/rfc"
)

// request is one call for rows.
type request struct {
	function *readFunction
	object   *object
	columns  []*column
	where    condition
	limit    int
	// delimited asks for ET_DATA in place of slots.
	sorted, delimited bool
}

// columnError says that a column cannot be read exactly.
type columnError struct {
	column *column
	why    string
}

func (e *columnError) Error() string {
	out := "leave it out with `exclude`, or set"
	if e.column.key {
		out = "set"
	}
	return fmt.Sprintf("column %s (%s) %s; %s `read_table_function` to a function that gives it whole", e.column.name, e.column.sourceType(), e.why, out)
}

// errReplan says that a reply has shown a better way to ask.
var errReplan = errors.New("the columns must be asked for in another way")

func (q request) params(delimiter string) rfc.Params {
	in := rfc.Params{
		Fields: rfc.Fields{"QUERY_TABLE": rfc.Text(q.object.name), "DELIMITER": rfc.Text(delimiter), "ROWCOUNT": rfc.Int(q.limit)},
		Tables: map[string][]rfc.Fields{},
	}
	if q.sorted {
		in.Fields["GET_SORTED"] = rfc.Text("X")
	}
	if q.delimited {
		in.Fields["USE_ET_DATA_4_RETURN"] = rfc.Text("X")
	}
	for _, c := range q.columns {
		in.Tables["FIELDS"] = append(in.Tables["FIELDS"], rfc.Fields{"FIELDNAME": rfc.Text(c.name)})
	}
	for _, line := range q.where.lines() {
		in.Tables["OPTIONS"] = append(in.Tables["OPTIONS"], rfc.Fields{"TEXT": rfc.Text(line)})
	}
	return in
}

// reply is lines of text, and SAP's account of their columns.
type reply struct {
	fields []rfc.Fields
	lines  []string
}

// fetch returns a cell for each column. A number from a slot may still lack digits.
func (r *reader) fetch(ctx context.Context, q request) ([]row, error) {
	if q.where.never {
		return nil, nil
	}
	if q.delimited {
		return r.fetchDelimited(ctx, q)
	}
	got, err := r.send(ctx, q, string(slotDelimiter))
	if err == nil && len(got.lines) == 0 && q.function.delimits && !q.function.filledData {
		got, err = r.doubtEmpty(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	q.function.filledData = q.function.filledData || len(got.lines) > 0
	return cutSlots(q.columns, got)
}

// doubtEmpty tells an empty result from a system that fills only ET_DATA.
func (r *reader) doubtEmpty(ctx context.Context, q request) (reply, error) {
	probe := q
	probe.delimited, probe.limit, probe.columns = true, 1, q.columns[:1]
	got, err := r.send(ctx, probe, string(slotDelimiter))
	if err != nil || len(got.lines) == 0 {
		return reply{}, err
	}
	if got, err = r.send(ctx, q, string(slotDelimiter)); err == nil && len(got.lines) == 0 {
		q.function.onlyDelimits, err = true, errReplan
	}
	return got, err
}

func (r *reader) send(ctx context.Context, q request, delimiter string) (reply, error) {
	out, err := r.call(ctx, q.function.name, q.params(delimiter))
	if err != nil {
		return reply{}, q.explain(err)
	}
	got := reply{fields: out.Tables["FIELDS"]}
	for i, c := range q.columns {
		if i >= len(got.fields) || got.fields[i]["FIELDNAME"].Text != c.name {
			return reply{}, &columnError{c, "is left out by " + q.function.name}
		}
	}
	name, field := "DATA", "WA"
	if q.delimited {
		name, field = "ET_DATA", "LINE"
	} else if q.function.variant {
		name = out.Fields["OUT_TABLE"].Text
	}
	for other, lines := range out.Tables {
		if other != name && other != "FIELDS" && other != "OPTIONS" && len(lines) > 0 && len(out.Tables[name]) == 0 {
			return reply{}, fmt.Errorf("%s put its rows in %s, where they were not expected; check `read_table_function`", q.function.name, other)
		}
	}
	got.lines = make([]string, len(out.Tables[name]))
	for i, line := range out.Tables[name] {
		v, ok := line[field]
		if !ok {
			return reply{}, fmt.Errorf("the lines of %s from %s have no field %s; check `read_table_function`", name, q.function.name, field)
		}
		got.lines[i] = v.Text
	}
	return got, nil
}

// explain adds the way out. It drops SAP's own text where that may quote a literal.
func (q request) explain(err error) error {
	quotes := q.where.tokens != nil
	if e, ok := errors.AsType[*rfc.Exception](err); ok {
		if quotes {
			err = &rfc.Exception{Function: e.Function, Key: e.Key}
		}
		remedy := map[string]string{
			"NOT_AUTHORIZED":      "; grant S_TABU_NAM or S_TABU_DIS with activity 03 for it",
			"TABLE_NOT_AVAILABLE": "; a view with parameters cannot be read, nor can a view entity on an older system",
			"TABLE_WITHOUT_DATA":  "; it is a structure",
		}[e.Key]
		return fmt.Errorf("%w%s", err, remedy)
	}
	id, dumped := rfc.AbortedWith(err)
	if !dumped {
		return err
	}
	if quotes {
		err = fmt.Errorf("%s ended in %s, which ST22 explains", q.function.name, id)
	}
	old := !q.function.delimits && !q.function.variant
	floatAt, stringAt := slices.IndexFunc(q.columns, func(c *column) bool { return c.kind == float }), slices.IndexFunc(q.object.columns, (*column).isString)
	switch {
	case id == "TSV_TNEW_PAGE_ALLOC_FAILED" || id == "TIME_OUT":
		return fmt.Errorf("%w; lower `package_rows`", err)
	case old && stringAt >= 0 && strings.Contains(id, "CAST"):
		return fmt.Errorf("%w; it cannot read a table that has a string, as column %s is, even where that is excluded: set `read_table_function` to a variant",
			err, q.object.columns[stringAt].name)
	case old && floatAt >= 0 && strings.Contains(id, "ALIGNMENT"):
		return fmt.Errorf("%w: %w", err, &columnError{q.columns[floatAt], "makes it dump"})
	}
	return err
}
