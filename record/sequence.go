package record

import "fmt"

// Sequence orders the changes of one entity. It never repeats or falls: fresh
// state takes its epoch from the clock.
type Sequence struct {
	Epoch   uint64 `json:"epoch"`
	Counter uint64 `json:"counter"`
}

func (s Sequence) String() string { return fmt.Sprintf("%d-%d", s.Epoch, s.Counter) }

// SequenceDigits is the most digits of [Sequence.Number].
const SequenceDigits = 28

// Number spells the sequence as one whole number, which is in the same order.
func (s Sequence) Number() string { return fmt.Sprintf("%d%015d", s.Epoch, s.Counter) }
