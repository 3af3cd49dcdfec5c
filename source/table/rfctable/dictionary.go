package rfctable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/rfc"
)

// object is a table or view as the dictionary describes it.
type object struct {
	name, client string
	// class is DDOBJTYPE, such as TRANSP or VIEW.
	class string
	// columns and key lack the client.
	columns, key []*column
}

// kind is how a column's values are spelt and compared.
type kind int

const (
	unknown  kind = iota
	chars         // CHAR and its like, without trailing blanks
	numeral       // NUMC, at its full length
	date          // YYYYMMDD, unchecked
	daytime       // hhmmss, unchecked
	utclong       // 2026-03-14 09:30:00.1234567, or empty
	fixed         // an integer or a packed number: -12.50, with all its decimals
	float         // FLTP
	decfloat      // 1.25 or 1.25E+30
	raw           // hex, at its full length
	text          // STRING and SSTRING
	bytesOf       // RAWSTRING, as hex
)

func kindOf(dataType, internal string) kind {
	switch dataType {
	case "INT1", "INT2", "PREC", "INT4", "INT8": // the dictionary may list these as X
		return fixed
	case "D16D", "D34D", "D16N", "D34N", "D16R", "D34R", "D16S", "D34S":
		return decfloat
	}
	return map[string]kind{
		"C": chars, "N": numeral, "D": date, "T": daytime, "p": utclong, "P": fixed, "F": float, "X": raw, "g": text, "y": bytesOf,
	}[internal]
}

// column is a column, and what the session has learnt of it.
type column struct {
	record.ABAPField
	name, label string
	kind        kind
	key         bool
	// nullable is set where the database may hold NULL, which reads as the initial value.
	nullable bool
	// refTable and refField name the currency or the unit.
	refTable, refField string
	// size is the column with the length of an LCHR or LRAW, which must be read with it.
	size *column

	// overflows is set where a classic slot is known to lose digits.
	overflows bool
	// notations holds, for each shape of its text in ET_DATA, which reading is right.
	notations map[string]int
}

func (c *column) isLong() bool { return c.DataType == "LCHR" || c.DataType == "LRAW" }

func (c *column) isString() bool { return c.kind == text || c.kind == bytesOf }

func (c *column) isStamp() bool {
	t, _ := c.Type("")
	return t.Kind == record.Timestamp
}

// losesCentury tells whether this is a TIMESTAMPL, which never fits a classic slot.
func (c *column) losesCentury() bool {
	return c.kind == fixed && c.Length == 21 && c.Decimals == 7 && c.isStamp()
}

func (o *object) isView() bool {
	return !slices.Contains([]string{"TRANSP", "POOL", "CLUSTER"}, o.class)
}

// find returns a column named in any case, or nil.
func (o *object) find(name string) *column {
	if i := slices.IndexFunc(o.columns, func(c *column) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
		return o.columns[i]
	}
	return nil
}

func (o *object) findAll(names ...string) ([]*column, error) {
	columns := make([]*column, len(names))
	for i, name := range names {
		if columns[i] = o.find(name); columns[i] == nil {
			return nil, fmt.Errorf("%s has no column %s", o.name, name)
		}
	}
	return columns, nil
}

// object returns what the dictionary last said of a name.
func (r *reader) object(ctx context.Context, name string) (*object, error) {
	if o := r.objects[name]; o != nil {
		return o, nil
	}
	return r.lookUp(ctx, name)
}

func (r *reader) lookUp(ctx context.Context, name string) (*object, error) {
	const longestName = 30
	if name == "" || units(name) > longestName {
		return nil, fmt.Errorf("%q is no name of a table or view: %w", name, &rfc.Exception{Function: "DDIF_FIELDINFO_GET", Key: "NOT_FOUND"})
	}
	out, err := r.call(ctx, "DDIF_FIELDINFO_GET", rfc.Params{Fields: rfc.Fields{"TABNAME": rfc.Text(name)}})
	if raised(err) == "NOT_FOUND" {
		return nil, fmt.Errorf("SAP's dictionary has no table or view %s; look for it with `spile search`: %w", name, err)
	} else if err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, err)
	}
	o := &object{name: name, class: out.Fields["DDOBJTYPE"].Text}
	for i, f := range out.Tables["DFIES_TAB"] {
		switch c := columnOf(f); {
		case i == 0 && c.key && c.DataType == "CLNT":
			o.client = c.name
		case c.DataType != "NODE" && !strings.HasPrefix(c.name, "."):
			o.add(c)
		}
	}
	if len(o.columns) == 0 {
		return nil, fmt.Errorf("SAP's dictionary lists no columns of %s", name)
	}
	r.objects[name] = o
	return o, nil
}

func (o *object) add(c *column) {
	if last := len(o.columns) - 1; c.isLong() && last >= 0 && strings.HasPrefix(o.columns[last].DataType, "INT") {
		c.size = o.columns[last]
	}
	c.nullable = !c.key || o.isView()
	if o.columns = append(o.columns, c); c.key {
		o.key = append(o.key, c)
	}
}

func columnOf(f rfc.Fields) *column {
	c := &column{
		ABAPField: record.ABAPField{
			DataType: f["DATATYPE"].Text, DataElement: f["ROLLNAME"].Text, Domain: f["DOMNAME"].Text,
			Length: number(f["LENG"]), Decimals: number(f["DECIMALS"]),
		},
		name: f["FIELDNAME"].Text, label: cmp.Or(f["FIELDTEXT"].Text, f["SCRTEXT_L"].Text), key: f["KEYFLAG"].Text == "X",
		refTable: f["REFTABLE"].Text, refField: f["REFFIELD"].Text,
		kind: kindOf(f["DATATYPE"].Text, f["INTTYPE"].Text), notations: map[string]int{},
	}
	if _, err := c.Type(""); err != nil {
		c.Kind = f["INTTYPE"].Text
	}
	c.overflows = c.losesCentury()
	return c
}

// number reads a NUMC of the interface, in which a blank is 0.
func number(v rfc.Value) int {
	n, _ := strconv.Atoi(strings.TrimSpace(v.Text))
	return max(n, 0)
}
