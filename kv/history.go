package kv

import (
	"encoding/json"
	"time"
)

// historyLength is how many rounds are remembered.
const historyLength = 200

// Round is what a round did. Quiet ones in a row, and ones that fail alike, are one.
type Round struct {
	// Started is of the first, and Ended and Seconds of the last.
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	Seconds float64   `json:"seconds"`
	Rounds  int       `json:"rounds"`
	Counts
	FullRead bool    `json:"full_read"`
	Rows     int64   `json:"rows"`
	Error    *string `json:"error"`
}

// Quiet tells whether the round changed nothing.
func (r Round) Quiet() bool { return r.Counts == Counts{} && !r.FullRead }

func (r Round) repeats(last Round) bool {
	return r.Quiet() && last.Quiet() && (r.Error == nil) == (last.Error == nil) && (r.Error == nil || *r.Error == *last.Error)
}

// Record is Control, and adds a round to the history in the same transaction.
func (s *Store) Record(r Round, change func(*Control)) error {
	return s.update(func(t *txn) error {
		change(&t.state.Control)
		history, err := t.CreateBucketIfNotExists(historyBucket)
		if err != nil {
			return err
		}
		n := history.Sequence()
		if last, err := readRound(mapped{t.Tx}, number(n)); err == nil && r.repeats(last) {
			r.Started, r.Rounds = last.Started, last.Rounds
		} else if n, err = history.NextSequence(); err != nil {
			return err
		}
		r.Rounds, r.Rows = r.Rounds+1, t.state.Rows
		data, err := json.Marshal(r)
		if err == nil && n > historyLength {
			err = history.Delete(number(n - historyLength))
		}
		if err != nil {
			return err
		}
		return history.Put(number(n), seal(data))
	})
}

func readRound(t tree, key []byte) (r Round, err error) {
	data, err := unsealed(t, historyBucket, key)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	return r, err
}

// History returns the latest rounds, newest first.
func (s *Store) History(most int) (rounds []Round, err error) {
	err = s.read(func(t tree) error {
		l, err := t.list(historyBucket)
		for i := len(l.Values) - 1; err == nil && i >= 0 && len(rounds) < most; i-- {
			var r Round
			r, err = readRound(t, l.Values[i])
			rounds = append(rounds, r)
		}
		return err
	})
	return rounds, err
}
