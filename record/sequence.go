package record

import (
	"fmt"
	"math/bits"
)

// Sequence orders the changes of one entity. It never repeats or falls: fresh
// state takes its epoch from the clock.
type Sequence struct {
	Epoch   uint64 `json:"epoch"`
	Counter uint64 `json:"counter"`
}

func (s Sequence) String() string { return fmt.Sprintf("%d-%d", s.Epoch, s.Counter) }

// SequenceDigits is the most digits of [Sequence.Number].
const SequenceDigits = 13 + counterDigits

const counterDigits = 15

// Number spells the sequence as one whole number, which is in the same order.
func (s Sequence) Number() string { return fmt.Sprintf("%d%0*d", s.Epoch, counterDigits, s.Counter) }

// SequenceType holds [Sequence.Number].
func SequenceType() Type { return Type{Kind: Decimal, Precision: SequenceDigits} }

// SequenceNumbers returns the number of each counter in an epoch, as [SequenceType].
func SequenceNumbers(epoch uint64, counters []uint64) (v Vector) {
	first, rows := int128{lo: epoch}.shift(counterDigits), v.Grow(len(counters))
	for i, counter := range counters {
		if i > 0 && counter == counters[i-1] {
			rows[i] = rows[i-1]
			continue
		}
		lo, carry := bits.Add64(first.lo, counter, 0)
		rows[i] = v.addDecimal(int128{first.hi + carry, lo}, SequenceType())
	}
	return v
}
