package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/target/files"
)

// rejectsShown is how many of a copy's rejects go to the log.
const rejectsShown = 20

// CopyRequest asks for a one-off full read into a file.
type CopyRequest struct {
	Place
	// To says what to write. Its Entity is not used.
	To ExportRequest
	// Key and NoKey override the source's key. An object that has none needs neither.
	Key             []string
	NoKey           bool
	AllowUnreleased bool
}

// CopyResult is what a copy wrote.
type CopyResult struct {
	Object         string `json:"object"`
	Path           string `json:"path"`
	Rows           int64  `json:"rows"`
	RejectedValues int64  `json:"rejected_values"`
}

// Copy reads an object in full and exports it. It leaves nothing else behind,
// here or in SAP.
func (a *Agent) Copy(ctx context.Context, req CopyRequest) (result CopyResult, err error) {
	to, err := req.To.check()
	if err != nil {
		return result, err
	}
	// The rows are staged beside the output, since the folder for temporary files may be memory.
	beside := filepath.Join(os.TempDir(), "spile-copy")
	if req.To.Path != "" {
		err := a.at(ctx, req.To.Path, func(p files.Place) error {
			_, err := p.CheckExport(ctx, to.Kind, req.To.PartitionBy)
			return cmp.Or(err, p.Check(ctx))
		})
		if err != nil {
			return result, err
		}
	}
	if req.To.Path != "" && !isURL(req.To.Path) {
		beside = filepath.Clean(req.To.Path) + ".state"
		for _, old := range disk.Leftovers(beside) {
			_ = os.RemoveAll(old) // one that stays only takes room
		}
	}
	e, err := a.copyEntity(ctx, req)
	if err != nil {
		return result, err
	}
	e.state = filepath.Join(disk.TempName(beside), "copy.db")
	defer func() { err = errors.Join(err, os.RemoveAll(filepath.Dir(e.state))) }()
	if err := disk.MakeFolder(filepath.Dir(beside), 0o777); err != nil {
		return result, err
	}

	if round := a.syncOne(ctx, &e, SyncRequest{}); round.Err != nil {
		return result, e.blame(round.Err)
	}
	err = a.viewingEntity(&e, (*kv.Store).View, func(v *kv.View) error {
		result = CopyResult{Object: e.Settings.Object, Path: req.To.Path}
		err := eachReject(&e, v, func(r Reject) error {
			if result.RejectedValues++; result.RejectedValues <= rejectsShown {
				a.log().Warn(fmt.Sprintf("%s of the row %q is %q, which cannot be converted", r.Column, r.Key, r.Raw))
			}
			return nil
		})
		if err != nil {
			return err
		}
		result.Rows, err = a.write(ctx, req.To, &e, v)
		return err
	})
	return result, err
}

func (a *Agent) copyEntity(ctx context.Context, req CopyRequest) (Entity, error) {
	e, err := a.locate(req.Place)
	if err != nil {
		return e, err
	}
	s, connection := &e.Settings, a.Config.Connections[e.Connection]
	if s.ReadsTable() {
		s.Table.Reader = source.TableReader // the capture method, which may have said so, goes
	}
	e.Targets, e.oneOff, s.InitialOnly, s.DeltaOnly, s.Capture, s.Subscriber = nil, true, true, false, "", ""
	if s.AllowUnreleased = s.AllowUnreleased || req.AllowUnreleased; req.NoKey || req.Key != nil {
		s.Key, s.NoKey = req.Key, req.NoKey
	}
	// What is not to be written need not be read.
	if req.To.Where != nil && e.Shape.Form() == "" && e.Shape.Pseudonymize == nil && s.Hint == nil {
		s.Hint = req.To.Where
	}
	if _, err := connection.Source(*s); err != nil {
		return e, usagef("%v", err)
	}
	if _, live := connection.(source.System); live && !s.NoKey && s.Key == nil {
		columns, err := a.Describe(ctx, req.Place)
		if err != nil {
			return e, err
		}
		s.NoKey = !slices.ContainsFunc(columns, func(c Column) bool { return c.Key })
	}
	e.Source, err = connection.Source(*s)
	return e, err
}
