package envelope

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
)

// Wireformat is the one that spile asks for. It gives business amounts.
const Wireformat = "Required Conversions Plus Time Format and Currency"

const (
	operationField = "/1DH/OPERATION"
	maxFields      = 10_000
)

// Column is what SAP's dictionary says of a column. The definition and the
// kinds of package metadata each use some of these keys.
type Column struct {
	Name        string `json:"COLUMNNAME"`
	IsKey       Scalar `json:"IS_KEY,omitempty"`
	IsKeyField  Scalar `json:"ISKEYFIELD,omitempty"`
	Key         Scalar `json:"KEY,omitempty"`
	DataType    string `json:"ABAPTYPE,omitempty"`
	Length      Scalar `json:"ABAPLEN,omitempty"`
	Decimals    Scalar `json:"ABAPDEC,omitempty"`
	DataElement string `json:"DATAELEMENT,omitempty"`
	Domain      string `json:"DOMAIN,omitempty"`
	DomainName  string `json:"MD_DOMNAME,omitempty"`
	// Unit names the column with the currency or the unit.
	Unit string `json:"REFFIELD,omitempty"`
}

// InKey tells whether the column is part of the entity's key. The client is not:
// only the logon client is read.
func (c Column) InKey() bool {
	return c.declaredKey() && c.DataType != "CLNT"
}

func (c Column) declaredKey() bool { return c.IsKey.IsSet() || c.IsKeyField.IsSet() || c.Key.IsSet() }

// TypeName spells the dictionary type, as in CURR(15,2).
func (c Column) TypeName() string {
	switch length, decimals := c.Length.number(), c.Decimals.number(); {
	case decimals > 0:
		return fmt.Sprintf("%s(%d,%d)", c.DataType, length, decimals)
	case length > 0:
		return fmt.Sprintf("%s(%d)", c.DataType, length)
	}
	return c.DataType
}

// Width returns about how many bytes a cell of the column takes at most.
func (c Column) Width() int {
	const stringWidth = 256
	return cmp.Or(max(c.Length.number(), 0), stringWidth) + 2
}

// layout maps the cells of a CSV row to a schema.
type layout struct {
	schema    *record.Schema
	cells     int
	operation int // the place of the operation among the cells, or -1
}

func (d Decoder) layout(e *envelope, definition []Column, known *record.Schema) (*layout, error) {
	var metadata []Column
	for _, m := range e.Attributes.Metadata {
		metadata = append(metadata, *cmp.Or(m.Field, &m.Column))
	}
	fields, wireformat := e.Attributes.ABAP.Fields, cmp.Or(e.Wireformat, Wireformat)
	if len(fields) == 0 {
		fields, wireformat = declaredFields(definition), Wireformat
	}
	if len(fields) > maxFields {
		return nil, fmt.Errorf("the package has %d columns, and the limit is %d", len(fields), maxFields)
	}
	l := &layout{cells: len(fields), operation: -1}
	defined, described := byName(definition), byName(metadata)
	var columns []record.Column
	for i, f := range fields {
		name := strings.ToUpper(f.Name)
		if name == operationField && l.operation < 0 {
			l.operation = i
			continue
		}
		var before record.Column
		if at := known.Find(name); at >= 0 {
			before = known.Columns[at]
		}
		c, err := d.column(f, cmp.Or(defined[name], described[name]), before, wireformat)
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
		c.Type = known.Widest(c)
		// Of the spellings that SAP gives, the one with lower-case letters is the CDS name.
		for _, spelling := range []string{before.Name, defined[name].Name, described[name].Name} {
			if spelling != "" && spelling != name {
				c.Name = spelling
			}
		}
		columns = append(columns, c)
	}

	var err error
	l.schema, err = d.Settings.Schema(columns, keyOf(definition), keyOf(metadata), known.KeyNames())
	return l, err
}

// Schema returns what packages of an entity with the given definition decode to.
func (d Decoder) Schema(definition []Column) (*record.Schema, error) {
	l, err := d.layout(&envelope{Attributes: &attributes{}}, definition, &record.Schema{})
	if err != nil {
		return nil, err
	}
	return l.schema, nil
}

// Key returns a schema that has only the names and the key of such an entity.
func (d Decoder) Key(definition []Column) (*record.Schema, error) {
	columns := make([]record.Column, len(definition))
	for i, c := range definition {
		columns[i].Name = c.Name
	}
	return d.Settings.Schema(columns, keyOf(definition))
}

// declaredFields stands in for the Fields of an entity that has sent none.
func declaredFields(definition []Column) (fields []field) {
	for _, c := range definition {
		if (c.DataType != "CLNT" || !c.declaredKey()) && c.DataType != "NODE" {
			fields = append(fields, field{Name: c.Name})
		}
	}
	return fields
}

func byName(columns []Column) map[string]Column {
	named := make(map[string]Column, len(columns))
	for _, c := range columns {
		named[strings.ToUpper(c.Name)] = c
	}
	return named
}

func keyOf(columns []Column) (key []string) {
	for _, c := range columns {
		if c.InKey() {
			key = append(key, c.Name)
		}
	}
	return key
}

// column types a field with the dictionary's help, or else as it was before.
func (d Decoder) column(f field, dictionary Column, before record.Column, wireformat string) (record.Column, error) {
	abap := record.ABAPField{
		Kind: f.Kind, DataType: strings.ToUpper(dictionary.DataType), Length: dictionary.Length.number(), Decimals: dictionary.Decimals.number(),
		DataElement: cmp.Or(f.Type, dictionary.DataElement), Domain: cmp.Or(dictionary.Domain, dictionary.DomainName),
	}
	switch f.Kind {
	case "P":
		abap.Length, abap.Decimals = 2*f.Length.number()-1, f.Decimals.number()
	case "X":
		abap.Length = f.Length.number()
	}
	t, err := abap.Type(d.Settings.TimeOfDay)
	if err != nil {
		return record.Column{}, err
	}
	onlyDictionaryTells := t.Kind == record.Decimal && before.Type.Kind == record.Timestamp || t.Kind == record.DecFloat && before.Type.Kind == record.Decimal
	if dictionary.DataType == "" && abap.Domain == "" && onlyDictionaryTells {
		t = before.Type
	}
	c := record.Column{Name: f.Name, Type: t}
	mayBeAmount := abap.DataType == "" && f.Kind == "P" && abap.Decimals > 0 && t.Kind == record.Decimal
	switch {
	case abap.DataType != "CURR" && !mayBeAmount:
	case slices.Contains([]string{strings.ToLower(Wireformat), "required conversions plus currency"}, strings.ToLower(wireformat)):
		c.Amount, c.Currency = record.Shifted, cmp.Or(dictionary.Unit, before.Currency)
	case mayBeAmount && strings.EqualFold(wireformat, "Enhanced Format Conversions"):
		c.Amount = record.AsSent
	default:
		return c, fmt.Errorf("the package's Wireformat is %q, in which amounts may lack the currency shift; it must be %q", wireformat, Wireformat)
	}
	return c, nil
}
