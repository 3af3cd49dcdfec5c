package parquetw

import (
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

// MaxGroupRows is the most rows that a [Layout] may ask for in a row group.
const MaxGroupRows = 1 << 20

// Layout says how rows are to be put into row groups.
type Layout struct {
	Columns []record.Column
	// Where, if set, chooses the rows.
	Where *filter.Expr
	// Blocks, if set, chooses the blocks whose names are in it.
	Blocks record.KeyRange
	Codec  Codec
	// GroupRows is the rows in each row group but the last. With 0, the row
	// groups are whatever is cheapest.
	GroupRows int
}

// MaxGroups returns how many row groups a file may have: their footer stays
// near 16 MiB, and Parquet numbers them in 16 bits.
func (l Layout) MaxGroups() int {
	const footerSize, chunkSize = 16 << 20, 80
	perGroup := 1
	for _, c := range l.Columns {
		perGroup += chunkSize + len(c.Name)
	}
	return max(min(footerSize/perGroup, 1<<15-1), 1)
}
