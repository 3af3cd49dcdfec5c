package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

// round is one round of one entity: recover, read, spill, apply, publish.
type round struct {
	agent   *Agent
	entity  *Entity
	request SyncRequest
	store   *kv.Store
	log     *slog.Logger
	result  SyncResult
	started time.Time
	share   share
	applied int // packages
	dropped bool

	// task is what the source is asked for, and comparison is set in a verify.
	task       source.Task
	comparison *kv.Comparison
	verifies   bool
	// compared is set once the comparison has all of its read, and owedAgain where that will not be enough.
	compared, owedAgain bool
	// readFresh is set once a full read has ended since the source was asked.
	readFresh bool
	// readsOn is set during a publish after which the source is read again.
	readsOn bool
	seal    *seal
	// reshaped is set once the rows have taken another form.
	reshaped bool
	// readStarted is set while a full read of this round has not ended.
	readStarted atomic.Pointer[time.Time]
	// startedAt is the position then.
	startedAt string
}

// begin opens a round. It must be ended, also after an error.
func (a *Agent) begin(ctx context.Context, e *Entity, req SyncRequest) (r *round, err error) {
	r = &round{agent: a, entity: e, request: req, log: a.log().With("entity", e.Name), started: a.now(), share: share{of: a.shares}}
	r.result = SyncResult{Status: newStatus(e, Failed), Published: []string{}}
	if req.Reload {
		// A reload that cannot start sets nothing aside.
		if err := a.open(e.Connection); err != nil {
			return r, err
		}
	}
	if r.store, err = a.openToWrite(ctx, e, e.options()); err != nil {
		return r, err
	}
	if err := r.protect(ctx); err != nil {
		return r, err
	}
	return r, r.bind()
}

// end publishes if asked to, and records how the round went. What was applied is
// right as far as it goes, also after a failure or a signal.
func (r *round) end(ctx context.Context, err error, publish bool) SyncResult {
	if r.result.sourceFailed = err != nil; r.store != nil {
		if publish {
			failure := r.publishPast(ctx)
			if r.result.targetFailed, err = failure != nil, errors.Join(err, failure); failure != nil && r.agent.daemon != nil && !r.agent.scheduled {
				r.agent.daemon.retryTargets(r.entity.Name)
			}
		}
		err = cmp.Or(err, r.record(err))
		err = errors.Join(err, r.close(ctx))
	}
	if r.result.Err = err; err != nil {
		r.result.Error = new(err.Error())
	}
	return r.result
}

// close compacts a file that is mostly free, or whose free pages hold rows or columns that are no longer wanted.
func (r *round) close(ctx context.Context) error {
	const worthwhile = 256 << 10
	if size, used, err := r.store.Usage(); err == nil && (size > 2*used && size-used > worthwhile || r.reshaped) && !r.entity.oneOff && ctx.Err() == nil {
		if err := r.agent.compact(ctx, r.entity, r.store); err != nil {
			r.log.Warn("the state file is not compacted: " + err.Error())
		}
	}
	return r.store.Close()
}

// take applies what the spill holds, and then what the source has.
func (r *round) take(ctx context.Context) (err error) {
	if r.dropped {
		return nil
	}
	ctx, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)
	defer r.share.release()
	in, err := r.startIntake(stopReading)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(in.close(), err) }()
	if err := in.recover(); err != nil || r.request.Offline {
		return err
	}
	state, err := r.store.State()
	if err != nil {
		return err
	}
	if state.ReadOpen {
		r.log.Warn(gap + "; a full read is owed")
		if err := r.store.Control(func(c *kv.Control) { c.ReadOpen, c.Owed = false, gap }); err != nil {
			return err
		}
	}
	r.readFresh = false
	err = r.agent.calling(ctx, r.entity.Connection, func() error { return r.read(ctx, in) })
	return cmp.Or(err, in.after(func() error {
		touched := in.load != nil
		if err := in.leaveLoad(); err != nil {
			return err
		}
		// A staged read stays only while it may be taken up, which takes a position within it.
		after, stateErr := r.store.State()
		if stateErr != nil || touched && after.Position != r.startedAt || !touched && err != nil {
			return stateErr
		}
		return r.store.Abandon()
	}))
}

func (r *round) read(ctx context.Context, in *intake) error {
	if err := r.roomFor(0); err != nil {
		return err
	}
	if called := r.agent.called; called != nil {
		ctx = source.ObserveCalls(ctx, func(took time.Duration) { called(r.entity.Connection, took) })
	}
	for p, err := range r.entity.Source.Read(ctx, sourceSide{r, in}) {
		switch {
		case err != nil && in.wait() == nil && ctx.Err() == nil:
			return r.countFailure(err)
		case err != nil:
			return err
		case r.task == source.Snapshot:
			in.add(0, p) // it changes nothing, and can be asked for again
		default:
			// SAP has already forgotten this package, so it is stored before anything can reject it.
			stored, err := r.seal.pack(p)
			var id uint64
			if p.Position = stored.Position; err == nil {
				id, err = spill(r.store, stored)
			}
			if err != nil {
				return fmt.Errorf("spill a package: %w", err)
			}
			if r.agent.AfterSpill != nil {
				r.agent.AfterSpill(p.Header)
			}
			in.add(id, p)
		}
		if err := r.roomFor(p.Size); err != nil {
			return cmp.Or(in.wait(), r.countFailure(err))
		}
		r.share.reserve(ctx, p.Size, in.unload)
	}
	return nil
}

// roomFor fails unless another package, of about the last one's size, can be kept and applied.
func (r *round) roomFor(size int) error {
	return needRoom(r.entity.folder(), max(r.agent.Config.reserve(), 4*int64(size)), "SAP is not asked for a package")
}

// reserve is the free space that a round needs.
func (c *Config) reserve() int64 { return c.Memory / 4 }

func needRoom(folder string, need int64, consequence string) error {
	free, err := disk.Free(folder)
	if err == nil && free < need {
		return fmt.Errorf("%s, since %s has %s free and needs %s; make room", consequence, folder, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(need)))
	}
	return nil // a file system that does not tell is not known to be full
}
