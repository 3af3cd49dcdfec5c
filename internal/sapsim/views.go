package sapsim

import (
	"fmt"
	"strings"
)

func views(orders int, orderColumns []Column) []view {
	tenth := (orders + 9) / 10
	edges := edgeRows()
	return []view{
		{name: "I_SALESORDER", description: "Sales Order", original: orderColumns, rows: orders},
		{
			name: "I_SALESORDERITEM", description: "Sales Order Item", original: salesOrderItemColumns(),
			rows: itemsPerOrder * orders, perOrder: itemsPerOrder,
		},
		{name: "ZI_ALLTYPES", description: "Every dictionary type", original: allTypesColumns(), rows: len(edges) + tenth, edges: edges},
		{name: "ZI_WIDE", description: "400 columns", original: mixedColumns(400), rows: tenth},
		{name: "ZI_EMPTY", description: "No rows at first", original: mixedColumns(8)},
		{name: "ZI_NOEXTRACT", description: "Extraction not enabled", original: mixedColumns(8), rows: tenth, noExtraction: true},
		{name: "ZI_UNRELEASED", description: "Not released", original: mixedColumns(8), rows: tenth, unreleased: true},
		{name: "ZI_NODELTA", description: "No change data capture", original: mixedColumns(8), rows: tenth, noChangeCapture: true},
		{name: "ZI_NOKEY", description: "No key", original: withoutKey(mixedColumns(8)), rows: tenth, noChangeCapture: true, noKey: true},
	}
}

func withoutKey(columns []Column) []Column {
	for i := range columns {
		columns[i].Key = false
	}
	return columns
}

// leadingColumns start every Z view. Revision counts a row's updates.
func leadingColumns() []Column {
	return []Column{
		key(char("ID", 10, serial(1))),
		typed("Revision", "INT4", 10, revision),
		typed("Currency", "CUKY", 5, oneOf("EUR", "USD", "JPY", "KWD")),
	}
}

func mixedColumns(n int) []Column {
	patterns := []Column{
		char("Note", 40, changing(sometimes(30, "", note()))),
		amount("Amount", 15, "Currency", changing(number(1, 6, 2, 10))),
		date("Date", sometimes(60, "00000000", daysAfter(0, 90))),
		char("Code", 4, code("C", 3, 50)),
		char("Flag", 1, rarely(10, "X")),
		typed("Number", "NUMC", 6, code("", 6, 1000)),
		typed("Count", "INT4", 10, between(-50, 500)),
		char("Reserve", 10, rarely(1, "RESERVED")),
	}
	columns := leadingColumns()
	for i := 0; len(columns) < n; i++ {
		c := patterns[i%len(patterns)]
		c.Name += fmt.Sprintf("%03d", len(columns)+1)
		columns = append(columns, c)
	}
	return columns
}

func allTypesColumns() []Column {
	columns := append(leadingColumns(),
		char("Text", 40, changing(note())),
		char("ShortText", 2, oneOf("AB", "ü", "")),
		typed("OriginClient", "CLNT", 3, oneOf("100", "001")),
		typed("Language", "LANG", 1, oneOf("E", "D", "J")),
		typed("Unit", "UNIT", 3, oneOf("ST", "KG", "")),
		typed("VariableText", "VARC", 60, note()),
		typed("ShortString", "SSTR", 100, note()),
		typed("LongString", "STRG", 0, note()),
		typed("LongText", "LCHR", 1000, note()),
		typed("NumericText", "NUMC", 6, code("", 6, 1_000_000)),
		typed("PostingPeriod", "ACCP", 6, joined(creationYear, oneOf("01", "06", "12"))),
		typed("TinyInteger", "INT1", 3, between(0, 255)),
		typed("SmallInteger", "INT2", 5, between(-32768, 32767)),
		typed("Accuracy", "PREC", 2, between(0, 99)),
		typed("PlainInteger", "INT4", 10, number(1, 9, 0, 30)),
		typed("BigInteger", "INT8", 19, number(1, 18, 0, 30)),
		decimal("Packed", "DEC", 9, 2, changing(number(1, 7, 2, 30))),
		decimal("EvenPacked", "DEC", 4, 0, number(1, 4, 0, 30)),
		decimal("WidePacked", "DEC", 23, 2, number(1, 21, 2, 30)),
		decimal("WidestPacked", "DEC", 31, 14, number(1, 17, 14, 30)),
		amount("Amount", 15, "Currency", changing(number(1, 9, 2, 30))),
		amount("WideAmount", 23, "Currency", number(1, 21, 2, 30)),
		quantity("Quantity", "Unit", number(1, 6, 3, 10)),
		timestamp("ShortStamp", "TIMESTAMP"),
		longTimestamp("LongStamp", "TIMESTAMPL", changedAt(7)),
		timestamp("DomainStamp", "ZPOSTED"),
		typed("UtcStamp", "UTCL", 27, changedAt(7)),
		decimal("Float", "FLTP", 16, 16, scientific),
		decimal("FixedDecfloat16", "D16D", 15, 3, number(1, 12, 3, 30)),
		decimal("FixedDecfloat34", "D34D", 31, 6, number(1, 25, 6, 30)),
		date("Date", daysAfter(0, 400)),
		typed("NativeDate", "DATN", 8, daysAfter(0, 400)),
		typed("Time", "TIMS", 6, officeHours),
		typed("NativeTime", "TIMN", 6, officeHours),
		typed("Raw", "RAW", 4, hexBytes(4, 4)),
		typed("Guid", "RAW", 16, hexBytes(16, 16)),
		typed("LongRaw", "LRAW", 256, hexBytes(256, 256)),
		typed("RawString", "RSTR", 0, hexBytes(1, 24)),
		typed("Geometry", "GGM1", 0, joined(oneOf("0101000000"), hexBytes(16, 16))),
	)
	for _, storage := range []string{"N", "R", "S"} {
		columns = append(columns,
			typed("Decfloat16"+storage, "D16"+storage, 16, number(1, 10, 4, 30)),
			typed("Decfloat34"+storage, "D34"+storage, 34, number(1, 24, 10, 30)))
	}
	return columns
}

// edgeRows are the first rows of ZI_ALLTYPES, as stored. The date 20260231 is
// their only unconvertible value, and the half surrogate their only broken
// character.
func edgeRows() []values {
	nines := func(digits, decimals int) string {
		return strings.Repeat("9", digits-decimals) + "." + strings.Repeat("9", decimals)
	}
	initial := values{}
	for _, c := range allTypesColumns()[2:] {
		initial[c.Name] = c.initial()
	}
	return []values{
		{
			"Date": "        ", "Time": "240000", "Packed": "-250.75", "Amount": "15.00", "Currency": "JPY",
			"NumericText": "000120", "ShortText": "\U0001F69A", "Text": "bolt;M8, \"zinc\"\n", "Raw": "0A00FF00",
			"WidePacked": "-5.00", "LongStamp": "20260314093000.1234567", "UtcStamp": "20260314093000.9999999",
		},
		{
			"Date": "00000000", "Time": "000000", "Amount": "15.00", "Currency": "KWD", "NumericText": "  12  ",
			"Text": "cut off " + halfSurrogate, "WidePacked": "3.00", "ShortStamp": "20260314093000",
		},
		{
			"Date": "20260231", "Time": "      ", "Amount": "15.00", "Currency": "EUR", "NumericText": "000012",
			"Text": "  leading blanks", "LongString": "tab\tbell\a return\r\nback\\slash",
		},
		{
			"Date": "99991231", "Time": "235959", "Currency": "JPY", "Amount": nines(15, 2), "WideAmount": nines(23, 2),
			"TinyInteger": "255", "SmallInteger": "32767", "PlainInteger": "2147483647", "BigInteger": "9223372036854775807",
			"EvenPacked": "99999", "WidePacked": nines(23, 2), "WidestPacked": nines(31, 14),
			"ShortStamp": "99991231235959", "LongStamp": "99991231235959.9999999", "UtcStamp": "99991231235959.9999999",
			"Float": "1.7976931348623157E+308", "Decfloat16N": "9.999999999999999E+384", "Decfloat34N": "1E+6144",
			"LongString": strings.Repeat("long ", 2000) + "end",
		},
		{
			"Date": "00010101", "Currency": "KWD", "Amount": "-0.01", "WideAmount": "-" + nines(23, 2),
			"SmallInteger": "-32768", "PlainInteger": "-2147483648", "BigInteger": "-9223372036854775808",
			"WidePacked": "-" + nines(23, 2), "WidestPacked": "-0.00000000000001", "UtcStamp": "00010101000000.0000000",
			"ShortStamp": "19691231235959", "Float": "-2.2250738585072014E-308", "Decfloat16N": "-1E-383",
			"Text": "NaN", "ShortText": "?", "ShortString": "9999-99-99",
		},
		initial,
	}
}
