package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/campaign/linux"
	"github.com/spile-agent/spile/internal/fixture"
)

var (
	errAskedEarly     = errors.New("the run went on before its last package was in the spill and synced")
	errCommittedEarly = errors.New("a transaction was committed before its pages were synced")
	errNamedEarly     = errors.New("a file got its name before its content was synced")
	errNameUnsynced   = errors.New("the state was written, or the run ended, before the folder of a new name was synced")
	errMovedEarly     = errors.New("a cursor moved before its file was in place and that folder synced")
	errInPlace        = errors.New("a file was written in place")
)

// audit replays a history, and knows at each step what a power cut would keep.
type audit struct {
	history
	// unsynced holds files with writes since their last sync, and folders with new names.
	unsynced map[string]bool
	synced   map[string]bool
	// inHand is set from a package's arrival until its commit, and inCache from then until a sync.
	inHand, inCache  bool
	asked, published bool
	proven
}

// proven counts what an audit has checked.
type proven struct{ packages, cursorMoves, stateFiles int }

func (h history) audit() (proven, error) {
	a := audit{history: h, unsynced: map[string]bool{}, synced: map[string]bool{}}
	for i, s := range h.steps {
		if err := a.take(s); err != nil {
			return a.proven, fmt.Errorf("step %d, %s %s: %w", i, s.Kind, s.Path, err)
		}
	}
	return a.proven, nil
}

func (a *audit) take(s step) error {
	switch s.Kind {
	case handedOver:
		if !a.asked {
			return errors.New("the tracer saw no request for this package")
		}
		a.asked, a.inHand = false, true
		a.packages++
	case linux.Send, exited:
		a.asked = true
		if a.inHand || a.inCache {
			return errAskedEarly
		}
		if s.Kind == exited && (a.unsynced[filepath.Dir(a.state)] || a.unsynced[filepath.Dir(a.snapshot)]) {
			return errNameUnsynced
		}
	case linux.Sync:
		a.unsynced[s.Path], a.synced[s.Path] = false, true
		a.inCache = a.inCache && s.Path != a.state
	case linux.Rename, linux.Link:
		return a.name(s)
	case linux.Write:
		return a.write(s)
	}
	return nil
}

func (a *audit) name(s step) error {
	if s.To != a.state && s.To != a.snapshot {
		return nil
	}
	if a.unsynced[s.Path] || !a.synced[s.Path] {
		return errNamedEarly
	}
	a.unsynced[filepath.Dir(s.To)] = true
	if s.To == a.state {
		a.stateFiles++
	} else {
		a.published = true
	}
	return nil
}

func (a *audit) write(s step) error {
	switch {
	case s.Path == a.snapshot, s.Path == a.state && a.fresh && a.stateFiles == 0:
		return errInPlace
	case s.Path == a.state && a.unsynced[filepath.Dir(a.state)]:
		return errNameUnsynced
	case (s.spills || s.movesCursor) && a.unsynced[a.state]:
		return errCommittedEarly
	case s.movesCursor && (!a.published || a.unsynced[filepath.Dir(a.snapshot)]):
		return errMovedEarly
	case s.movesCursor:
		a.published = false
		a.cursorMoves++
	case s.spills && a.inHand:
		a.inHand, a.inCache = false, true
	}
	a.unsynced[s.Path] = true
	return nil
}

func historyOf(t *testing.T, s stage) (h history) {
	t.Helper()
	fixture.Check(t, trial{stage: s, seed: 1}.onSite(t.Context(), shared, func(at *site) (err error) {
		h, err = recordHistory(t.Context(), at, s.scenario.args(at))
		return err
	}))
	return h
}

func TestDurabilityOrder(t *testing.T) {
	for name, least := range map[string]proven{
		"pipeline/load":      {packages: 8, cursorMoves: 1, stateFiles: 1},
		"pipeline/changes":   {packages: 3, cursorMoves: 1},
		"pipeline/reconcile": {packages: 8, cursorMoves: 1},
		"odp/load":           {packages: 8, cursorMoves: 1, stateFiles: 1},
		"odp/changes":        {packages: 3, cursorMoves: 1},
		"odp/reconcile":      {packages: 8, cursorMoves: 1},
		"odp/compact":        {stateFiles: 1},
		"odp/restore":        {stateFiles: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireOrder(t, stageNamed(t, name), least)
		})
	}
}

// A package of over 64 KiB is applied while the next is asked for.
func TestDurabilityOrderWhileReadingOn(t *testing.T) {
	for _, name := range []string{"pipeline/load", "pipeline/changes", "odp/load", "odp/changes"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stageNamed(t, name)
			s.size = size{object: "I_SALESORDER", orders: 1500, packageRows: 500, changes: 1500}
			requireOrder(t, s, proven{packages: 3, cursorMoves: 1})
		})
	}
}

func requireOrder(t *testing.T, s stage, least proven) {
	t.Helper()
	got, err := historyOf(t, s).audit()
	fixture.Check(t, err)
	if got.packages < least.packages || got.cursorMoves < least.cursorMoves || got.stateFiles < least.stateFiles {
		t.Errorf("the history shows %+v, want at least %+v", got, least)
	}
}

func TestTheAuditMissesNoSync(t *testing.T) {
	for _, name := range []string{"pipeline/load", "odp/load"} {
		h := historyOf(t, stageNamed(t, name))
		// span returns the steps from the first that is from up to the next that is to.
		span := func(from, to func(step) bool) [2]int {
			start := slices.IndexFunc(h.steps, from)
			return [2]int{start, start + 1 + slices.IndexFunc(h.steps[start+1:], to)}
		}
		is := func(kind linux.Kind) func(step) bool { return func(s step) bool { return s.Kind == kind } }
		names := func(path string) func(step) bool { return func(s step) bool { return s.To == path } }
		drafts := func(path string) func(step) bool {
			return func(s step) bool {
				return s.Kind == linux.Write && strings.Contains(s.Path, "."+filepath.Base(path)+".")
			}
		}
		spills := func(s step) bool { return s.spills }
		for what, c := range map[string]struct {
			without [2]int
			want    error
		}{
			"the spill's pages":     {span(is(handedOver), spills), errCommittedEarly},
			"the spill's commit":    {span(spills, is(linux.Send)), errAskedEarly},
			"the snapshot":          {span(drafts(h.snapshot), names(h.snapshot)), errNamedEarly},
			"the snapshot's folder": {span(names(h.snapshot), is(linux.Write)), errMovedEarly},
			"the new state file":    {span(drafts(h.state), names(h.state)), errNamedEarly},
			"the state's folder":    {span(names(h.state), is(linux.Write)), errNameUnsynced},
		} {
			spoilt, from, to := h, c.without[0], c.without[1]
			spoilt.steps = slices.Concat(h.steps[:from], slices.DeleteFunc(slices.Clone(h.steps[from:to]), is(linux.Sync)), h.steps[to:])
			if _, err := spoilt.audit(); !errors.Is(err, c.want) {
				t.Errorf("%s with no sync of %s: got %v, want %v", name, what, err, c.want)
			}
		}
	}
}
