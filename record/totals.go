package record

import (
	"math/big"
	"slices"
)

// Amounts returns a schema of the columns that [Totals] needs.
func (s *Schema) Amounts() *Schema {
	var currencies []int
	for _, c := range s.Columns {
		if c.isAmount() {
			currencies = append(currencies, s.Find(c.Currency))
		}
	}
	out := &Schema{}
	for i, c := range s.Columns {
		if c.isAmount() || slices.Contains(currencies, i) {
			out.Columns = append(out.Columns, c)
		}
	}
	return out
}

func (c Column) isAmount() bool { return c.Amount != "" && c.Type.Kind == Decimal }

// Account is an amount column in one currency, which is empty where the rows do not name it.
type Account struct{ Column, Currency string }

// Totals sums amounts exactly. The batches must have one schema.
type Totals struct {
	sums   map[Account]*big.Int
	scales map[string]int
}

// Add adds a batch's amounts.
func (t *Totals) Add(b *Batch) {
	if t.sums == nil {
		t.sums, t.scales = map[Account]*big.Int{}, map[string]int{}
	}
	var small big.Int
	for i, c := range b.Schema.Columns {
		if !c.isAmount() {
			continue
		}
		t.scales[c.Name] = c.Type.Scale
		v, currency := &b.Vectors[i], b.Schema.Find(c.Currency)
		for row, at := range v.Index {
			if at == Null {
				continue
			}
			account := Account{Column: c.Name}
			if currency >= 0 {
				account.Currency, _ = b.Vectors[currency].Format(row, b.Schema.Columns[currency].Type)
			}
			sum := t.sums[account]
			if sum == nil {
				sum = new(big.Int)
				t.sums[account] = sum
			}
			if len(v.Ints) == 0 {
				sum.Add(sum, v.decimalAt(int(at)).big())
			} else {
				sum.Add(sum, small.SetInt64(v.Ints[at]))
			}
		}
	}
}

// Sums spells the total of each account.
func (t *Totals) Sums() map[Account]string {
	sums := map[Account]string{}
	for account, sum := range t.sums {
		sums[account] = string(appendScaled(nil, sum.Append(nil, 10), t.scales[account.Column]))
	}
	return sums
}
