package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/target"
)

// ErrDiffers means that a verify has left differences.
var ErrDiffers = errors.New("the copy differs from the source")

// VerifyRequest asks to compare every cell of some entities with their sources.
type VerifyRequest struct {
	Selection
	// Repair applies the differences as changes.
	Repair, AllowMassDelete bool
	// Limit is the most differences to list for an entity. All are counted.
	Limit int
	// Evidence asks for totals and checksums.
	Evidence bool
}

// Verification is how an entity stood to its source.
type Verification struct {
	Entity string `json:"entity"`
	Object string `json:"object"`
	System string `json:"system"`
	Client string `json:"client"`
	// The source was read from Started to ReadEnded, and compared by Ended.
	Started   time.Time `json:"started"`
	ReadEnded time.Time `json:"read_ended,omitzero"`
	Ended     time.Time `json:"ended"`
	kv.Tally
	Equal    bool `json:"equal"`
	Repaired bool `json:"repaired"`
	// Rows and Position are of the copy at the end.
	Rows        int64        `json:"rows"`
	Position    *string      `json:"position"`
	Differences []Difference `json:"differences"`
	Totals      []Total      `json:"totals,omitempty"`
	Files       []File       `json:"files,omitempty"`
	// Note says what makes the result less than it seems.
	Note  *string `json:"note"`
	Error *string `json:"error"`
}

// Difference is a row that is not as in the source.
type Difference struct {
	// Kind is missing, extra or different.
	Kind    string     `json:"kind"`
	Key     []string   `json:"key"`
	Columns []Mismatch `json:"columns,omitempty"`
}

// Mismatch is a cell that differs. A side is nil for null.
type Mismatch struct {
	Column string  `json:"column"`
	Source *string `json:"source"`
	Copy   *string `json:"copy"`
}

// Total is the sum of an amount column in one currency, over the rows that were not skipped.
type Total struct {
	Column   string `json:"column"`
	Currency string `json:"currency"`
	Source   string `json:"source"`
	Copy     string `json:"copy"`
}

// File is a file that a target has published.
type File struct {
	Target string `json:"target"`
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Verify reads each entity in full, takes the changes that are pending then, and
// compares all rows that these did not touch. It reports each entity as it ends.
func (a *Agent) Verify(ctx context.Context, req VerifyRequest, report func(Verification)) error {
	if req.Limit < 0 {
		return usagef("the limit cannot be below 0")
	}
	if req.AllowMassDelete && !req.Repair {
		return usagef("--allow-mass-delete needs --repair")
	}
	return a.each(ctx, req.Selection, func(e *Entity) error {
		if e.Settings.NoKey && len(req.Names) == 0 {
			a.log().Warn("not verified, since it has no key to pair rows by", "entity", e.Name)
			return nil
		}
		origin := e.Source.Origin()
		v := Verification{Entity: e.Name, Object: e.Settings.Object, System: origin["system"], Client: origin["client"], Started: a.now(), Differences: []Difference{}}
		err := a.verify(ctx, e, req, &v)
		if v.Ended = a.now(); err != nil {
			v.Error = new(err.Error())
		} else if v.OtherColumns {
			err = fmt.Errorf("%w, which has a column more or less; `spile reload %s` mends it", ErrDiffers, e.Name)
		} else if !v.Equal && !v.Repaired {
			err = fmt.Errorf("%w; `spile verify --repair %s` mends it", ErrDiffers, e.Name)
		}
		report(v)
		return err
	})
}

func (a *Agent) verify(ctx context.Context, e *Entity, req VerifyRequest, v *Verification) error {
	if e.Settings.NoKey {
		return errors.New("it has no key to pair rows by; each sync replaces all its rows")
	}
	r, err := a.begin(ctx, e, SyncRequest{AllowMassDelete: req.AllowMassDelete})
	r.verifies = true
	if err == nil {
		err = r.verify(ctx, req, v)
	}
	result := r.end(ctx, err, true)
	if v.Rows, v.Position = result.Rows, result.Position; result.Err != nil || !req.Evidence {
		return result.Err
	}
	for _, name := range slices.Sorted(maps.Keys(e.Targets)) {
		if t, filed := e.Targets[name].Target.(target.Filed); filed {
			err := t.EachFile(ctx, e.Name, func(location string, content io.Reader) error {
				sum := sha256.New()
				n, err := io.Copy(sum, content)
				v.Files = append(v.Files, File{Target: name, Path: location, Bytes: n, SHA256: fmt.Sprintf("%x", sum.Sum(nil))})
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *round) verify(ctx context.Context, req VerifyRequest, v *Verification) (err error) {
	if r.dropped {
		return r.entity.isDropped()
	}
	state, err := r.store.State()
	if err != nil || state.Reshaping || state.Restored {
		return cmp.Or(err, fmt.Errorf("the rows are not published until they have been reconciled (%s); run `spile sync` first", state.Owed))
	}
	// What the spill holds is older than the read, so its keys are compared. A repair also takes what is
	// pending, which would otherwise shield its keys from a later change that capture has missed.
	r.task, r.request.Offline = source.Drain, !req.Repair || !r.entity.Settings.Subscribes() || !state.Loaded()
	if err := r.take(ctx); err != nil && !errors.Is(err, source.ErrNotLive) {
		return err
	}
	r.request.Offline = false
	c, err := r.store.Compare()
	if errors.Is(err, kv.ErrNotLoaded) {
		return fmt.Errorf("%w, so there is nothing to verify; run `spile sync`", err)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	r.comparison, r.task = c, source.Snapshot
	if err := r.take(ctx); err != nil {
		return err
	}
	if !r.compared {
		return errors.New("the source's full read has no end")
	}
	v.ReadEnded, r.agent = r.agent.now(), r.agent.begun()

	if r.task = source.Drain; r.entity.Settings.Subscribes() {
		err = r.take(ctx)
	}
	if err = cmp.Or(err, context.Cause(ctx)); errors.Is(err, source.ErrNotLive) {
		r.owedAgain, v.Note = true, new(fmt.Sprintf("pending changes were not taken, and count as differences: %v; the next sync makes one", err))
	} else if err != nil {
		return err
	}
	return r.compare(req, v)
}

func (r *round) compare(req VerifyRequest, v *Verification) error {
	in := kv.Inspection{OnlyStored: r.entity.Settings.DeltaOnly, Shown: req.Limit, Show: func(b *record.Batch, sourceRow, storedRow int) {
		v.Differences = append(v.Differences, difference(b, sourceRow, storedRow))
	}}
	if req.Evidence {
		in.Source, in.Stored = &record.Totals{}, &record.Totals{}
	}
	if req.Repair {
		in.Repair = r.allow
	}
	r.agent.show(Progress{Entity: r.entity.Name, Doing: "comparing"})
	tally, _, err := r.comparison.Run(in)
	if v.Tally = tally; err != nil {
		return err
	}
	if v.Equal = tally.Differences() == 0 && !tally.OtherColumns; req.Evidence {
		v.Totals = totals(in.Source.Sums(), in.Stored.Sums())
	}
	if v.Repaired = req.Repair && !v.Equal && !tally.OtherColumns; !req.Repair || r.owedAgain || tally.OtherColumns {
		return nil
	}
	// With capture live throughout, this was a reconcile.
	return r.store.Control(func(c *kv.Control) {
		if r.readStarted.Store(nil); !c.Reload {
			c.Owed = ""
			r.readEnded(c)
		}
	})
}

func difference(b *record.Batch, sourceRow, storedRow int) Difference {
	d := Difference{Kind: "different", Key: b.KeyCells(max(sourceRow, storedRow))}
	switch {
	case storedRow < 0:
		d.Kind = "missing"
	case sourceRow < 0:
		d.Kind = "extra"
	}
	spelt := func(row, column int) *string {
		if text, present := b.Spelt(row, column); present {
			return &text
		}
		return nil
	}
	for i, c := range b.Schema.Columns {
		if sourceRow < 0 || storedRow < 0 {
			break
		}
		m := Mismatch{c.Name, spelt(sourceRow, i), spelt(storedRow, i)}
		if !c.Stamp && ((m.Source == nil) != (m.Copy == nil) || m.Source != nil && *m.Source != *m.Copy) {
			d.Columns = append(d.Columns, m)
		}
	}
	return d
}

func totals(inSource, inCopy map[record.Account]string) (all []Total) {
	both := maps.Clone(inSource)
	maps.Copy(both, inCopy)
	for account := range both {
		all = append(all, Total{account.Column, account.Currency, cmp.Or(inSource[account], "0"), cmp.Or(inCopy[account], "0")})
	}
	slices.SortFunc(all, func(a, b Total) int {
		return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Currency, b.Currency))
	})
	return all
}
