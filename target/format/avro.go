package format

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/record"
)

var notAvro = lazy.Regexp(`[^A-Za-z0-9_]`)

var avroTypes = map[record.Kind]string{
	record.Binary: `"bytes"`, record.Boolean: `"boolean"`, record.Int32: `"int"`, record.Int64: `"long"`, record.Float: `"double"`,
	record.Date:       `{"type":"int","logicalType":"date"}`,
	record.Timestamp:  `{"type":"long","logicalType":"timestamp-micros"}`,
	record.TimeMillis: `{"type":"int","logicalType":"time-millis"}`,
	record.TimeMicros: `"long"`,
}

// NewAvro returns a speller of Avro records, and their schema. Each field may be
// null. A character that Avro has not in a name becomes `_`.
func NewAvro(columns []record.Column) (s *Speller, schema string, err error) {
	fields, taken := make([]string, len(columns)), map[string]string{}
	for i, c := range columns {
		name, as := notAvro().ReplaceAllString(c.Name, "_"), avroTypes[c.Type.Kind]
		if name[0] <= '9' {
			name = "_" + name
		}
		if other, clash := taken[name]; clash {
			return nil, "", fmt.Errorf("the columns %q and %q would both be %s in Avro; give one another name with `rename`", other, c.Name, name)
		}
		if taken[name] = c.Name; c.Type.IsText() {
			as = `"string"`
		} else if c.Type.Kind == record.Decimal {
			as = fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, c.Type.Precision, c.Type.Scale)
		}
		fields[i] = fmt.Sprintf(`{"name":%q,"type":["null",%s]}`, name, as)
	}
	s = &Speller{columns: columns, before: make([][]byte, len(columns)), null: "\x00", value: appendAvro}
	return s, `{"type":"record","name":"Row","fields":[` + strings.Join(fields, ",") + "]}", nil
}

// appendAvro appends the second branch of a union. Avro's whole numbers are Go's varints.
func appendAvro(dst []byte, v *record.Vector, i int, t *record.Type) []byte {
	dst = binary.AppendVarint(dst, 1)
	if t.InBlobs() {
		return appendAvroBytes(dst, v.Blobs.At(i))
	}
	if t.IsWide() {
		return v.AppendWide(binary.AppendVarint(dst, int64(t.DecimalSize())), *t, int32(i))
	}
	switch x := v.Ints[i]; t.Kind {
	case record.Boolean:
		return append(dst, byte(x))
	case record.Float:
		return binary.LittleEndian.AppendUint64(dst, uint64(x))
	case record.Decimal:
		var whole [8]byte
		binary.BigEndian.PutUint64(whole[:], uint64(x))
		// The bytes that only repeat the sign are left out.
		return appendAvroBytes(dst, whole[7-bits.Len64(uint64(x^x>>63))/8:])
	default:
		return binary.AppendVarint(dst, x)
	}
}

func appendAvroBytes(dst, data []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// AvroContainer returns what appends an object container file with one record.
func AvroContainer(schema string) func(dst, row []byte) []byte {
	// No reader searches a file of one block for the marker, so it need not be random.
	const marker = "spile.avro.block"
	head := binary.AppendVarint([]byte("Obj\x01"), 1)
	head = appendAvroBytes(appendAvroBytes(head, []byte("avro.schema")), []byte(schema))
	head = binary.AppendVarint(append(append(head, 0), marker...), 1)
	return func(dst, row []byte) []byte { return append(appendAvroBytes(append(dst, head...), row), marker...) }
}
