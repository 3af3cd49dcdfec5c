package agent

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/shape"
	"github.com/spile-agent/spile/source"
)

const (
	// smallPackage is the size under which it saves nothing to read on while a
	// package is applied.
	smallPackage = 64 << 10
	// overlapCost is the memory, in packages' sizes, of reading one package
	// while a second is decoded and a third applied.
	overlapCost = 8
	// So much may wait for each step. Decoding goes on while many small batches are encoded at once.
	queuedPackages, queuedPackageBytes = 4, 4 << 20
	queuedBatches, queuedBatchBytes    = 16, 6 << 20
)

// intake takes spilled packages, in order, through two goroutines: one decodes
// while the other applies. After a failure the rest stay in the spill.
type intake struct {
	*round
	toDecode    queue
	stopReading func(error)
	received    atomic.Int64
	// reloading is set where the user has asked for a full read that may have other keys and types.
	reloading bool

	// These belong to the applier, and to others only after wait.
	load             *kv.Load
	lastRead         string
	loadAmongChanges bool
	failure          error
}

// job is a package on its way, or a request to close done once all before it is applied.
type job struct {
	id     uint64 // 0 where it is only compared, and is not in the spill
	pkg    source.Package
	rows   source.Decoded
	sent   []record.Op // of all rows, before any was filtered out
	size   int64       // of the package, and then of its rows
	err    error
	done   chan struct{}
	action func() error // what to do before done is closed
}

func (r *round) startIntake(stopReading func(error)) (*intake, error) {
	state, err := r.store.State()
	if err != nil {
		return nil, err
	}
	known, err := r.store.Schema()
	if err != nil {
		return nil, err
	}
	in := &intake{round: r, toDecode: newQueue(queuedPackages, queuedPackageBytes), stopReading: stopReading, lastRead: state.Read, reloading: state.Reload}
	known = shape.Unshaped(known)
	toApply := newQueue(queuedBatches, queuedBatchBytes)
	go func() {
		defer close(toApply.jobs)
		for j := range in.toDecode.jobs {
			if in.toDecode.release(j.size); j.done == nil {
				known = r.decode(&j, known)
			}
			toApply.put(j)
		}
	}()
	go func() {
		for j := range toApply.jobs {
			size := j.size
			in.handle(j)
			toApply.release(size)
		}
	}()
	return in, nil
}

// decode gives a job its rows, and returns what is known of the source's columns then.
func (r *round) decode(j *job, known *record.Schema) *record.Schema {
	if j.pkg, j.err = r.seal.unpack(j.pkg); j.err == nil {
		j.rows, j.err = r.entity.Source.Decode(j.pkg, known)
	}
	select {
	case j.pkg.Spent <- j.pkg.Data:
	default:
	}
	if j.pkg.Data, j.size = nil, 0; j.err != nil || j.rows.Rows == nil {
		return known
	}
	if j.rows.Rows.Len() > 0 && j.pkg.Phase != source.Keys {
		known = j.rows.Rows.Schema
	}
	j.sent = slices.Clone(j.rows.Rows.Ops)
	if j.rows.Rows, j.err = r.shaped(*j); j.err == nil {
		j.size = int64(j.rows.Rows.Size())
	}
	return known
}

func (in *intake) add(id uint64, p source.Package) {
	size := int64(len(p.Data))
	in.toDecode.put(job{id: id, pkg: p, size: size})
	if size < smallPackage || size > in.agent.Config.Memory/overlapCost {
		_ = in.wait() // a failure has stopped the reading
	}
}

// after runs an action once all packages so far are applied, unless one failed.
func (in *intake) after(action func() error) error {
	done := make(chan struct{})
	in.toDecode.put(job{done: done, action: action})
	<-done
	return in.failure
}

func (in *intake) wait() error { return in.after(func() error { return nil }) }

// unload takes the rows so far out of memory.
func (in *intake) unload() {
	in.progress("waiting for memory")
	// A failure has stopped the reading.
	_ = in.after(func() error {
		if in.load == nil {
			return nil
		}
		return in.load.Flush()
	})
}

// close stages what an unfinished full read has in memory, and returns the first failure.
func (in *intake) close() error {
	err := in.after(in.leaveLoad)
	close(in.toDecode.jobs)
	if in.load != nil {
		err = cmp.Or(err, in.load.Close())
	}
	return err
}

// recover finishes what the last round left: a full read that only waits to be
// switched in, and the packages in the spill.
func (in *intake) recover() error {
	state, err := in.store.State()
	if err != nil {
		return err
	}
	if state.Load != nil && state.Load.Ended {
		err := in.after(func() (err error) {
			if in.load, err = in.store.Load(state.Load.Read); err != nil {
				return err
			}
			return in.finishLoad()
		})
		if err != nil {
			return err
		}
	}
	err = eachSpilled(in.store, func(s kv.Spilled, p source.Package) (err error) {
		if !s.Aside {
			if p.Data, err = in.store.Package(s); err == nil {
				in.add(s.ID, p)
			}
		}
		return err
	})
	// Leaving the load moves the position past its packages.
	return cmp.Or(in.after(in.leaveLoad), err)
}

func (in *intake) handle(j job) {
	if j.done != nil {
		defer close(j.done)
	}
	if in.failure != nil {
		return
	}
	var err error
	if j.done != nil {
		err = j.action()
	} else {
		err = in.apply(j)
	}
	switch _, duplicate := errors.AsType[*kv.DuplicateKeyError](err); {
	case duplicate && in.entity.oneOff:
		err = fmt.Errorf("%w; name a unique one in --key, or none", err)
	case duplicate:
		err = fmt.Errorf("%w; name a unique one in `key:`, or none, and run `spile reload %s`", err, in.entity.Name)
	case errors.Is(err, kv.ErrLoadLost):
		err = fmt.Errorf("%w; run `spile reload %s`", err, in.entity.Name)
	}
	if in.failure = err; err != nil {
		in.stopReading(err)
	}
}

// stuck explains a package that cannot be applied.
func (in *intake) stuck(j job, cause error) error {
	if in.entity.oneOff || j.id == 0 {
		return fmt.Errorf("a package cannot be read: %w", cause)
	}
	name, first := fmt.Sprint(j.id), ""
	if j.pkg.Name != "" {
		name, first = name+" ("+j.pkg.Name+")", " once its file is mended or removed,"
	}
	return fmt.Errorf("package %s cannot be applied: %w; it is safe in the spill, and%s `spile reload %s` sets it aside and reads everything again",
		name, cause, first, in.entity.Name)
}

func (in *intake) apply(j job) (err error) {
	if j.err != nil {
		return errors.Join(in.stuck(j, j.err), in.leaveLoad())
	}
	in.received.Add(int64(len(j.sent)))
	in.applied++
	receipt := kv.Receipt{ID: j.id, Position: j.pkg.Position, Rereads: j.pkg.Rereads}
	switch {
	case j.id == 0:
		err = in.compare(j)
	case j.pkg.Phase == source.Changes || j.pkg.Read == in.lastRead:
		err = in.change(receipt, j)
	default:
		err = in.stage(receipt, j)
	}
	if errors.Is(err, record.ErrIncompatible) {
		return fmt.Errorf("%w: %w", ErrHeld, in.stuck(j, err))
	}
	return err
}

func (in *intake) change(receipt kv.Receipt, j job) error {
	if err := in.leaveLoad(); err != nil {
		return err
	}
	if err := in.store.Abandon(); err != nil {
		return err
	}
	in.loadAmongChanges = in.loadAmongChanges || slices.Contains(j.sent, record.Load)
	if j.rows.Rows == nil || j.rows.Rows.Len() == 0 {
		return in.store.Discard(receipt)
	}
	in.progress("applying changes")
	if in.comparison != nil {
		if err := in.comparison.Skip(j.rows.Rows); err != nil {
			return err
		}
	}
	counts, err := in.store.Apply(receipt, j.rows.Rows)
	if j.pkg.ReadFollows && (errors.Is(err, kv.ErrNotLoaded) || errors.Is(err, record.ErrIncompatible) && in.reloading) {
		in.owedAgain = true
		return in.store.Discard(receipt)
	}
	in.result.Add(counts)
	return err
}

func (j job) endsRead() bool { return j.pkg.Last || j.rows.Last && !j.pkg.GoesOn }

func (in *intake) compare(j job) error {
	in.progress("reading to compare")
	if in.compared = j.endsRead(); j.rows.Rows == nil || j.rows.Rows.Len() == 0 {
		return nil
	}
	return in.comparison.Add(j.rows.Rows)
}

func (in *intake) stage(receipt kv.Receipt, j job) (err error) {
	if in.load == nil || in.load.Read != j.pkg.Read {
		if err := in.leaveLoad(); err != nil {
			return err
		}
		if in.load, err = in.store.Load(j.pkg.Read); err != nil {
			return err
		}
	}
	rows, last := j.rows.Rows, j.endsRead()
	if j.pkg.Phase == source.Stream && !j.pkg.GoesOn && !j.pkg.Last {
		last = changeFollowsLoad(j.sent, in.load.Plain)
	}
	if in.load.Plain = in.load.Plain || slices.Contains(j.sent, record.Load); j.pkg.Phase == source.Keys {
		in.load.Keys = &kv.KeysOnly{Scope: j.pkg.Scope}
	}
	if rows != nil && rows.Len() > 0 {
		in.progress(doingLoad)
	}
	if err := in.load.Add(receipt, rows, last); err != nil || !last {
		return err
	}
	return in.finishLoad()
}

// changeFollowsLoad tells whether a change comes after a row of the load.
func changeFollowsLoad(ops []record.Op, loadSeen bool) bool {
	if !loadSeen {
		first := slices.Index(ops, record.Load)
		if first < 0 {
			return false
		}
		ops = ops[first:]
	}
	return slices.ContainsFunc(ops, func(op record.Op) bool { return op != record.Load })
}

// leaveLoad makes what a full read has taken durable, and lets go of it.
func (in *intake) leaveLoad() error {
	load := in.load
	if in.load = nil; load == nil {
		return nil
	}
	return errors.Join(load.Flush(), load.Close())
}

func (in *intake) finishLoad() error {
	in.progress("merging the full read")
	state, err := in.store.State()
	if err != nil {
		return err
	}
	rules := in.rules(state)
	if in.comparison != nil {
		rules.Applied = in.comparison.Skip
	}
	counts, err := in.load.Finish(rules)
	if in.result.Add(counts); err != nil {
		return err
	}
	full := in.load.Keys == nil
	in.lastRead, in.load, in.readFresh, in.result.FullRead = in.load.Read, nil, in.readFresh || full, in.result.FullRead || full
	if !full || !state.Reshaping || !state.Loaded() {
		return nil
	}
	// A block keeps a column that is left out until it is written again.
	in.reshaped = true
	return in.store.Fold()
}

const doingLoad = "loading"

func (in *intake) progress(doing string) {
	in.agent.show(Progress{in.entity.Name, doing, in.received.Load()})
}
