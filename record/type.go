package record

import "fmt"

// Kind says how a column's cells are spelt and what they become. The names are
// stored in the state.
type Kind string

// The kinds of column.
const (
	Char       Kind = "char"     // text without trailing blanks
	Text       Kind = "text"     // text as it is: STRING and NUMC
	DecFloat   Kind = "decfloat" // a number that no DECIMAL holds, as text
	Binary     Kind = "binary"
	Boolean    Kind = "boolean" // 0 or 1
	Int32      Kind = "int32"
	Int64      Kind = "int64"
	Decimal    Kind = "decimal"
	Float      Kind = "float"
	Date       Kind = "date"        // days since 1970
	Timestamp  Kind = "timestamp"   // microseconds since 1970, UTC
	TimeText   Kind = "time-text"   // HH:MM:SS
	TimeMillis Kind = "time-millis" // milliseconds since midnight
	TimeMicros Kind = "time-micros" // microseconds since midnight
)

// MaxPrecision is the most digits that engines read in a DECIMAL.
const MaxPrecision = 38

// maxIntDigits is the most digits that always fit an int64.
const maxIntDigits = 18

// Type is a column's type.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	// Length is the size in bytes that a Binary value must have; 0 allows any.
	Length int `json:"length,omitempty"`
}

func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return string(t.Kind)
}

// InBlobs tells whether a [Vector] of this type always keeps its values in Blobs.
func (t Type) InBlobs() bool { return t.IsText() || t.Kind == Binary }

// IsWide tells whether this is a decimal whose values may not fit an int64.
func (t Type) IsWide() bool { return t.Kind == Decimal && t.Precision > maxIntDigits }

// IsText tells whether values are UTF-8 text.
func (t Type) IsText() bool {
	return t.Kind == Char || t.Kind == Text || t.Kind == DecFloat || t.Kind == TimeText
}

// DecimalSize is the size in bytes of a wide decimal, as big-endian
// two's complement.
func (t Type) DecimalSize() int {
	const milliBitsPerDigit = 3322
	return (t.Precision*milliBitsPerDigit/1000+1)/8 + 1
}

// Union returns the narrowest type that holds every value of t and of u.
func (t Type) Union(u Type) (Type, bool) {
	either := func(a, b Kind) bool { return t.Kind == a && u.Kind == b || t.Kind == b && u.Kind == a }
	switch {
	case either(Decimal, Decimal):
		return decimalOf(max(t.Precision-t.Scale, u.Precision-u.Scale), max(t.Scale, u.Scale))
	case either(Int32, Int64):
		return Type{Kind: Int64}, true
	case either(Char, Text):
		return u, true
	}
	return u, t.Kind == u.Kind
}

func decimalOf(whole, scale int) (Type, bool) {
	return Type{Kind: Decimal, Precision: whole + scale, Scale: scale}, whole+scale <= MaxPrecision
}
