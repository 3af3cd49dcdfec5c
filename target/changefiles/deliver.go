package changefiles

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

const (
	successName      = "_SUCCESS"
	supersededFolder = "_superseded"
	supersededLayout = "20060102T150405.000000Z"
)

var partName = lazy.Regexp(`^part-(\d{10})-[0-9a-f-]{36}-[\d_]+\.\w+$`)

func (s *dataset) initialFolder() string { return s.Entity + "/initial" }
func (s *dataset) deltaFolder() string   { return s.Entity + "/delta" }

// deliver writes the plan's files, and notes that it has.
func (s *dataset) deliver() error {
	p := &s.plan
	at := time.UnixMicro(p.Stamp).UTC()
	rows, err := target.NewRows(s.Table.Schema(), target.Additions{StampAt: p.stampAt, Epoch: p.To.Epoch})
	if err != nil {
		return err
	}
	into := path.Join(s.deltaFolder(), at.Format(string(s.Grouping)))
	described := []string{s.Entity, s.deltaFolder(), into}
	if p.initial() {
		into, described[2] = s.initialFolder(), s.initialFolder()
		if err := s.supersede(); err != nil {
			return err
		}
	}
	if err := s.describe(rows.Schema, slices.Compact(described)); err != nil {
		return err
	}
	out := files.Output{Entity: s.Entity, Table: s.Table, Layout: parquetw.Layout{Columns: rows.Schema.Columns}, Format: s.Format, MaxBytes: s.MaxBytes, Timeless: true}
	uploads, n := folder.NewUploads(s.ctx, s.Folder), 0
	series, err := out.Series(func() (format.File, error) {
		// A reader who has a file of changes must have all earlier ones.
		if n++; !p.initial() {
			if err := uploads.Settle(); err != nil {
				return nil, err
			}
		}
		number := fmt.Sprintf("%02d", n)
		if n > 99 {
			number = fmt.Sprintf("99_%06d", n) // the names stay in order
		}
		return uploads.Start(fmt.Sprintf("%s/part-%d-%s-%s%s", into, at.Unix(), p.ID, number, s.Format.Extension()))
	})
	if err == nil {
		err = s.fill(series, rows)
	}
	if _, err = uploads.Wait(err); err == nil && p.initial() {
		err = s.Put(s.ctx, into+"/"+successName, folder.Bytes(nil))
	}
	if err != nil {
		return err
	}
	p.Done, s.wrote = true, s.wrote || n > 0
	return s.save()
}

func (s *dataset) fill(series *format.Series, rows *target.Rows) (err error) {
	write := func(b *record.Batch) error { return series.WriteBatch(rows.Of(b)) }
	if !s.plan.initial() {
		err = s.Table.EachChange(s.plan.From, s.plan.To.Counter, write)
	} else if err = series.Start(); err == nil {
		err = s.Table.EachRow(record.Load, write)
	}
	if err != nil {
		return err
	}
	return series.End()
}

// entries returns the files below some folders.
func (s *dataset) entries(folders ...string) (all []folder.Entry, err error) {
	for i := 0; err == nil && i < len(folders); i++ {
		err = s.List(s.ctx, folders[i], func(e folder.Entry) error { all = append(all, e); return nil })
	}
	return all, err
}

// withdraw tells readers that the initial load is not whole, and returns the files below some folders.
func (s *dataset) withdraw(folders ...string) ([]folder.Entry, error) {
	if err := s.Remove(s.ctx, s.initialFolder()+"/"+successName); err != nil {
		return nil, err
	}
	return s.entries(folders...)
}

// discard removes the files of an initial load that did not end.
func (s *dataset) discard() error {
	all, err := s.withdraw(s.initialFolder())
	for i := 0; err == nil && i < len(all); i++ {
		if name := all[i].Name; strings.Contains(name, s.plan.ID) {
			err = s.Remove(s.ctx, name)
		}
	}
	return err
}

// supersede moves an earlier load and its changes aside. They may hold rows that are gone, and changes that nobody has read.
func (s *dataset) supersede() error {
	all, err := s.withdraw(s.initialFolder(), s.deltaFolder())
	if !slices.ContainsFunc(all, func(e folder.Entry) bool { return path.Base(e.Name) != metadataName }) {
		return err
	}
	for i := 0; err == nil && i < len(all); i++ {
		name := all[i].Name
		err = s.Move(s.ctx, name, path.Join(supersededFolder, s.Entity, s.Now.Format(supersededLayout), strings.TrimPrefix(name, s.Entity)))
	}
	return err
}

// sweep removes the delta files and the superseded ones that are past the retention.
func (s *dataset) sweep() error {
	superseded, oldest := path.Join(supersededFolder, s.Entity), s.Now.Add(-s.Retention)
	all, err := s.entries(s.deltaFolder(), superseded)
	inUse := map[string]bool{s.deltaFolder(): true}
	all = slices.DeleteFunc(all, func(e folder.Entry) bool {
		if within, is := strings.CutPrefix(e.Name, superseded+"/"); is {
			return within >= oldest.Format(supersededLayout)
		}
		// A file that was retried is younger than its name.
		name := partName().FindStringSubmatch(path.Base(e.Name))
		stays := path.Base(e.Name) != metadataName && (name == nil || name[1] >= fmt.Sprint(oldest.Unix()) || e.Modified.After(oldest))
		inUse[path.Dir(e.Name)] = inUse[path.Dir(e.Name)] || stays
		return stays
	})
	for i := 0; err == nil && i < len(all); i++ {
		if name := all[i].Name; path.Base(name) != metadataName || !inUse[path.Dir(name)] {
			err = s.Remove(s.ctx, name)
		}
	}
	return err
}
