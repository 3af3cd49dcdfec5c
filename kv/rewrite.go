package kv

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// Rewrite replaces the file with one whose rows have passed through transform,
// which may change their keys, and closes the store. Nothing else of the old
// file's rows is left on the disk: no package, journal entry or freed page. The
// new file starts an epoch, so each target gets all rows again.
func (s *Store) Rewrite(transform func(*record.Batch) (*record.Batch, error), control func(*Control)) error {
	state, stateErr := s.State()
	notes, notesErr := s.Notes()
	spilled, err := s.Spilled()
	if err := errors.Join(stateErr, notesErr, err); err != nil {
		return err
	}
	if state.Load != nil || len(spilled) > 0 && !spilled[len(spilled)-1].Aside {
		state.Position, state.Owed = "", "packages were dropped, since they held clear text"
	}
	control(&state.Control)
	err = s.replace(func(f *file) error {
		to := &Store{file: f, options: s.options, encoder: s.encoder}
		if err := fresh(State{Table: Table{Sequence: state.Sequence}, Clock: state.Clock}, notes)(f); err != nil {
			return err
		}
		if state.Loaded() {
			if err := s.rewriteRows(to, state, transform); err != nil {
				return err
			}
		}
		return to.update(func(t *txn) error {
			t.state.Control, t.state.Read = state.Control, state.Read
			return nil
		})
	})
	if removeErr := os.Remove(s.scratchPath()); err == nil && !errors.Is(removeErr, fs.ErrNotExist) {
		return removeErr
	}
	return err
}

func (s *Store) rewriteRows(to *Store, state State, transform func(*record.Batch) (*record.Batch, error)) error {
	l, err := to.Load(rand.Text())
	if err != nil {
		return err
	}
	defer l.Close()
	each := func(which tableOf, take func(*record.Batch) error) error {
		return s.viewOf(which, func(v *View) error {
			pass := func(b *record.Batch) (err error) {
				if b, err = transform(b); err != nil {
					return err
				}
				return take(b)
			}
			// A batch with no rows gives the columns of an empty table.
			if err := pass(record.NewBuilder(v.schema, 0, 0).Batch()); err != nil {
				return err
			}
			return v.EachBatch(parquetw.Layout{}, pass)
		})
	}
	if err := each(served, func(b *record.Batch) error { return l.Add(Receipt{}, b, false) }); err != nil {
		return err
	}
	if err := l.Add(Receipt{}, nil, true); err != nil {
		return err
	}
	if _, err := l.Finish(Rules{Allow: func(Replacement) error { return nil }}); err != nil || state.Staged.Generation == 0 {
		return err
	}
	return each(staged, func(b *record.Batch) error {
		_, err := to.change(func(a *applier) error { return errors.Join(a.prepareStaged(), a.staged.apply(b)) })
		return err
	})
}
