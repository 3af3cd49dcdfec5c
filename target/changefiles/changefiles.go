// Package changefiles is the target that writes each change to files, in the
// documented layout of SAP's replication flows:
//
//	.sap.rms.container
//	ENTITY/.sap.partfile.metadata
//	ENTITY/initial/part-SECONDS-ID-01.parquet, and _SUCCESS last
//	ENTITY/delta/[GROUP/]part-SECONDS-ID-01.parquet
//	_superseded/ENTITY/TIME/…     what was there before a new initial load
package changefiles

import (
	"context"
	"encoding/json"
	"time"

	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// Grouping is the layout of the time that names a folder of delta files, or empty.
type Grouping string

// The groupings.
const (
	Ungrouped Grouping = ""
	ByDate    Grouping = "20060102"
	ByHour    Grouping = "2006010215"
)

// Target writes a folder for each entity.
type Target struct {
	At folder.Address
	// Format is settled.
	Format   format.Options
	Grouping Grouping
	MaxBytes int64
	// Retention, if set, is how long delta files and superseded ones stay.
	Retention time.Duration
}

// ReadsChanges implements [target.Target].
func (Target) ReadsChanges() bool { return true }

// Place implements [target.Target].
func (t Target) Place(entity string) string { return t.At.Locate(entity) }

// dataset is one entity's folder.
type dataset struct {
	Target
	target.Delivery
	folder.Folder
	ctx context.Context
	// plan is the last one, and wrote is set once a file has been written.
	plan  plan
	wrote bool
}

func (t Target) open(ctx context.Context, d target.Delivery, do func(*dataset) error) error {
	f, err := t.At.Open(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	return do(&dataset{Target: t, Delivery: d, Folder: f, ctx: ctx})
}

// Check implements [target.Target].
func (t Target) Check(ctx context.Context, entity string) error {
	return t.open(ctx, target.Delivery{Entity: entity}, func(s *dataset) error {
		if _, err := s.readMarkers(); err != nil {
			return err
		}
		return s.Folder.Check(ctx)
	})
}

// Publish implements [target.Target].
func (t Target) Publish(ctx context.Context, d target.Delivery) (target.Receipt, error) {
	receipt := target.Receipt{Location: t.Place(d.Entity), Manifest: t.At.Locate(d.Entity + "/" + metadataName)}
	err := t.open(ctx, d, func(s *dataset) error {
		if d.Notes != "" {
			if err := json.Unmarshal([]byte(d.Notes), &s.plan); err != nil {
				return err
			}
		}
		err := s.catchUp()
		if receipt.Wrote = s.wrote; err != nil || t.Retention == 0 || d.Now.Sub(s.plan.Swept) < min(t.Retention/10, time.Hour) {
			return err
		}
		if s.plan.Swept, err = d.Now, s.sweep(); err != nil {
			return err
		}
		return s.save()
	})
	return receipt, err
}
