package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// ABAPField is what SAP says of a column. Any part may be unknown.
type ABAPField struct {
	Kind        string // the one-letter internal type
	DataType    string // the dictionary type
	DataElement string
	Domain      string
	// Length counts digits for a decimal, and bytes for RAW.
	Length   int
	Decimals int
}

// internalKind returns the one-letter type, from the dictionary type if need be.
func (f ABAPField) internalKind() string {
	if f.Kind != "" {
		return f.Kind
	}
	switch f.DataType {
	case "CHAR", "CLNT", "LANG", "CUKY", "UNIT", "VARC", "LCHR":
		return "C"
	case "NUMC", "ACCP":
		return "N"
	case "SSTR", "STRG":
		return "g"
	case "INT1", "INT2", "PREC", "INT4":
		return "I"
	case "INT8":
		return "8"
	case "DEC", "CURR", "QUAN":
		return "P"
	case "FLTP":
		return "F"
	case "D16D", "D34D", "D16N", "D34N", "D16R", "D34R", "D16S", "D34S":
		return "e"
	case "DATS", "DATN":
		return "D"
	case "TIMS", "TIMN":
		return "T"
	case "UTCL":
		return "p"
	case "RAW":
		return "X"
	case "LRAW", "RSTR", "GGM1":
		return "y"
	}
	return ""
}

// Type maps the field to a column type. A time of day becomes timeOfDay.
func (f ABAPField) Type(timeOfDay Kind) (Type, error) {
	switch f.internalKind() {
	case "C":
		return Type{Kind: Char}, nil
	case "N", "g":
		return Type{Kind: Text}, nil
	case "I", "s", "b":
		return Type{Kind: Int32}, nil
	case "8":
		return Type{Kind: Int64}, nil
	case "F":
		return Type{Kind: Float}, nil
	case "D":
		return Type{Kind: Date}, nil
	case "T":
		return Type{Kind: cmp.Or(timeOfDay, TimeText)}, nil
	case "p":
		return Type{Kind: Timestamp}, nil
	case "X":
		return Type{Kind: Binary, Length: f.Length}, nil
	case "y":
		return Type{Kind: Binary}, nil
	case "a", "e":
		if f.DataType != "D16D" && f.DataType != "D34D" {
			return Type{Kind: DecFloat}, nil
		}
		return f.decimal(f.Length, f.Decimals)
	case "P":
		return f.packed()
	}
	return Type{}, fmt.Errorf("ABAP type %q is not known", cmp.Or(f.Kind, f.DataType))
}

func (f ABAPField) packed() (Type, error) {
	stamps := []string{"TZNTSTMPS", "TZNTSTMPL", "TIMESTAMP", "TIMESTAMPL"}
	marked := slices.Contains(stamps, strings.ToUpper(f.Domain)) || slices.Contains(stamps, strings.ToUpper(f.DataElement))
	// A packed number has an odd number of digits, whatever the dictionary declares.
	digits := f.Length | 1
	switch {
	case marked && digits-f.Decimals >= len("YYYYMMDDhhmmss"):
		return Type{Kind: Timestamp}, nil
	case f.DataType == "CURR":
		// The currency shift can move the point to the far right, or to three places.
		return f.decimal(digits+3, 3)
	}
	return f.decimal(digits, f.Decimals)
}

func (f ABAPField) decimal(digits, scale int) (Type, error) {
	t, ok := decimalOf(max(digits-scale, 0), scale)
	if !ok || f.Length < 1 || scale < 0 {
		return Type{}, fmt.Errorf("no ABAP number has %d digits and %d decimals", f.Length, f.Decimals)
	}
	return t, nil
}
