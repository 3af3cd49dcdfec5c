package sapsim_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
)

// randomCondition returns a WHERE over the columns A, B and C, and what it means.
func randomCondition(dice *rand.Rand, depth int) (string, func([3]int) bool) {
	if depth == 0 {
		column, value, operator := dice.IntN(3), dice.IntN(14)-7, dice.IntN(6)
		return fmt.Sprintf("%c %s %d", 'A'+column, []string{"=", "<>", "<", "<=", ">", ">="}[operator], value), func(row [3]int) bool {
			cell := row[column]
			return []bool{cell == value, cell != value, cell < value, cell <= value, cell > value, cell >= value}[operator]
		}
	}
	left, first := randomCondition(dice, depth-1)
	right, second := randomCondition(dice, dice.IntN(depth))
	switch dice.IntN(3) {
	case 0:
		return "NOT " + left, func(row [3]int) bool { return !first(row) }
	case 1:
		return "( " + left + "\n AND " + right + " )", func(row [3]int) bool { return first(row) && second(row) }
	}
	return "( " + left + "\n OR " + right + " )", func(row [3]int) bool { return first(row) || second(row) }
}

func TestNarrowingLosesNoRow(t *testing.T) {
	sim, dice := start(t, 1, switches{}), rand.New(rand.NewPCG(1, 2))
	table := sim.CreateTable(sapsim.TableSpec{Name: "ZN", Columns: []sapsim.Column{
		{Name: "A", Type: "INT4", Length: 10, Key: true}, {Name: "B", Type: "DEC", Length: 3, Key: true}, {Name: "C", Type: "INT4", Length: 10},
	}})
	var rows [][3]int
	for n := range 24 * 24 {
		if row := [3]int{n/24 - 12, n%24 - 12, dice.IntN(14) - 7}; dice.IntN(3) > 0 {
			rows = append(rows, row)
			table.Put(sapsim.Row{"A": fmt.Sprint(row[0]), "B": fmt.Sprint(row[1]), "C": fmt.Sprint(row[2])})
		}
	}
	all := query{table: "ZN"}.lines(t, sim)
	for range 200 {
		where, holds := randomCondition(dice, dice.IntN(4))
		var want []string
		for i, row := range rows {
			if holds(row) {
				want = append(want, all[i])
			}
		}
		equal(t, where, query{table: "ZN", where: where}.lines(t, sim), want)
		equal(t, where, slices.Sorted(slices.Values(query{table: "ZN", where: where, unsorted: true}.lines(t, sim))), slices.Sorted(slices.Values(want)))
	}
}
