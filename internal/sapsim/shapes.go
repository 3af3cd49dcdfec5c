package sapsim

import (
	"fmt"
	"slices"
)

// shapedColumns returns the columns that [Options.Shape] gives I_SALESORDER.
func shapedColumns(shape string) ([]Column, error) {
	orders := salesOrderColumns()
	switch shape {
	case "":
		return orders, nil
	case "columns-8":
		return mixedColumns(8), nil
	case "columns-153":
		return mixedColumns(153), nil
	case "columns-400":
		return mixedColumns(400), nil
	case "guid-key":
		return slices.Concat([]Column{key(typed("OrderUUID", "RAW", 16, hexBytes(16, 16)))}, orders[1:]), nil
	case "five-part-key":
		return slices.Concat(journalKey(), orders[5:]), nil
	case "wide-decimals":
		return repeated(mixedColumns(24), 24, decimal("Balance", "DEC", 23, 2, changing(sometimes(60, "0.00", number(1, 9, 2, 40))))), nil
	case "long-text":
		return repeated(mixedColumns(8), 2, typed("Letter", "STRG", 0, changing(prose(150)))), nil
	case "blank":
		columns := repeated(mixedColumns(8), 100, char("Field", 10, sometimes(2, "", code("V", 4, 300))))
		columns = repeated(columns, 20, date("Day", sometimes(2, "00000000", daysAfter(0, 90))))
		return repeated(columns, 22, amount("Sum", 15, "Currency", sometimes(2, "0.00", number(1, 6, 2, 10)))), nil
	}
	return nil, fmt.Errorf("the simulator has no shape %q", shape)
}

// repeated adds n columns like c.
func repeated(columns []Column, n int, c Column) []Column {
	for stem := c.Name; n > 0; n-- {
		c.Name = fmt.Sprintf("%s%03d", stem, len(columns)+1)
		columns = append(columns, c)
	}
	return columns
}

// journalKey is the key of a journal entry's line.
func journalKey() []Column {
	const lines, companies = 4, 6
	company := func(r *row, b []byte) []byte {
		return appendDigits(b, 1010+100*min(r.index*companies/r.entity.rows, companies-1), 4)
	}
	return []Column{
		key(char("Ledger", 2, oneOf("0L"))),
		key(char("CompanyCode", 4, company)),
		key(typed("LedgerYear", "NUMC", 4, creationYear)),
		key(char("Document", 10, func(r *row, b []byte) []byte { return appendDigits(b, 100_000_000+r.index/lines, 10) })),
		key(typed("Line", "NUMC", 6, func(r *row, b []byte) []byte { return appendDigits(b, 1+r.index%lines, 6) })),
	}
}

// prose is up to so many words out of 5,000, the earlier ones more often, with commas and line ends.
func prose(most int) generator {
	return func(r *row, b []byte) []byte {
		for range 1 + r.dice.roll(most) {
			word := dice(r.dice.roll(1 + r.dice.roll(5000)))
			for range 2 + word.roll(8) {
				b = append(b, "eeetaaoinsrhldcum"[word.roll(17)])
			}
			b = append(b, []string{", ", ".\n", " "}[min(r.dice.roll(20), 2)]...)
		}
		return append(b, '.')
	}
}
