// Package snapshot is the target that keeps the present rows of each entity in a file, or in a folder of parts.
package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// DefaultName names a file after its entity.
const DefaultName = "{entity}"

// Target writes NAME.EXTENSION, or with PartitionBy or MaxBytes the folder NAME.
type Target struct {
	At folder.Address
	// Format is settled.
	Format format.Options
	// Name may hold {entity} and {sequence}.
	Name        string
	PartitionBy []string
	MaxBytes    int64
}

var nameForm = lazy.Regexp(`^(\{entity\}|\{sequence\}|[\pL\pN_])(\{entity\}|\{sequence\}|[\pL\pN_.-])*$`)

// ParseName checks a name.
func ParseName(name string) (string, error) {
	name = regexp.MustCompile(`\{\w+\}`).ReplaceAllStringFunc(name, strings.ToLower)
	if !nameForm().MatchString(name) {
		return "", fmt.Errorf("%q must be letters, digits, _, -, ., {entity} and {sequence}, and cannot start with a hyphen or a dot", name)
	}
	return name, nil
}

// ReadsChanges implements [target.Target].
func (Target) ReadsChanges() bool { return false }

func (t Target) inParts() bool { return len(t.PartitionBy) > 0 || t.MaxBytes > 0 }

// root returns the name of an entity's file or folder.
func (t Target) root(entity, sequence string) string {
	name := strings.NewReplacer("{entity}", entity, "{sequence}", sequence).Replace(t.Name)
	if t.inParts() {
		return name
	}
	return strings.TrimSuffix(name, t.Format.Extension()) + t.Format.Extension()
}

func (t Target) manifestName(entity string) string {
	return ".spile/" + t.root(entity, "latest") + ".json"
}

// Place implements [target.Target].
func (t Target) Place(entity string) string { return t.At.Locate(t.root(entity, "{sequence}")) }

// publication is a target's work on one entity.
type publication struct {
	Target
	files.Place
	ctx context.Context
	// old is the manifest that was found. It has no name where there is none.
	old manifest
}

func (t Target) open(ctx context.Context, entity string, do func(*publication) error) error {
	f, err := t.At.Open(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	p := &publication{Target: t, Place: files.Place{Address: t.At, Folder: f}, ctx: ctx}
	if err := p.old.read(ctx, p.Place, t.manifestName(entity)); err != nil {
		return err
	}
	return do(p)
}

// EachFile implements [target.Filed].
func (t Target) EachFile(ctx context.Context, entity string, do func(string, io.Reader) error) error {
	return t.open(ctx, entity, func(p *publication) error {
		var names []string
		for _, f := range p.old.Files {
			names = append(names, f.Name)
		}
		return p.Each(ctx, names, do)
	})
}

// Check implements [target.Target].
func (t Target) Check(ctx context.Context, entity string) error {
	return t.open(ctx, entity, func(p *publication) error {
		root := t.root(entity, "0")
		_, begun, err := p.claims(entity)
		if err == nil {
			_, err = p.survey(root, root == p.old.Name || slices.Contains(begun, root))
		}
		if err != nil {
			return err
		}
		return p.Place.Check(ctx)
	})
}

// found is what is at a root.
type found struct {
	sizes map[string]int64
	// labels are those of a single Parquet file.
	labels map[string]string
}

// survey fails where a root holds what spile did not write. Text does not show
// who wrote it, and passes where the root has been claimed.
func (p *publication) survey(root string, claimed bool) (f found, err error) {
	f.sizes = map[string]int64{}
	if p.inParts() {
		err = p.List(p.ctx, root, func(e folder.Entry) error {
			if f.sizes[e.Name] = e.Size; !isPart(e.Name[strings.LastIndex(e.Name, "/")+1:]) {
				return p.InTheWay(e.Name)
			}
			return nil
		})
		return f, err
	}
	file, err := p.Get(p.ctx, root)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return f, err
	}
	if f.sizes[root], err = file.Size(), file.Close(); err == nil && (p.Format.Kind == format.Parquet || !claimed) {
		f.labels, err = p.Labels(p.ctx, root)
	}
	return f, err
}

// Publish goes by what is in the folder, so that a file which was taken away, or
// put back from a backup, is written again.
func (t Target) Publish(ctx context.Context, d target.Delivery) (receipt target.Receipt, err error) {
	out, err := t.output(d)
	if err != nil {
		return receipt, err
	}
	root, name := t.root(d.Entity, d.Table.Sequence().Number()), t.manifestName(d.Entity)
	receipt = target.Receipt{Location: t.At.Locate(root), Manifest: t.At.Locate(name)}
	err = t.open(ctx, d.Entity, func(p *publication) (err error) {
		if p.old.Name == "" && d.Cursor != (record.Sequence{}) {
			return target.Lost(receipt.Manifest)
		}
		if p.Place.Name = root; d.Cursor == (record.Sequence{}) {
			p.old.Layout = "" // none of its files is trusted
		}
		receipt.Wrote, err = p.publish(d, out)
		return err
	})
	return receipt, err
}

// claims returns the name of a file, and the roots that it lists: those that were begun and are in no manifest yet.
func (p *publication) claims(entity string) (name string, roots []string, err error) {
	name = p.manifestName(entity) + ".begun"
	data, err := folder.ReadAll(p.ctx, p.Folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return name, slices.DeleteFunc(strings.Fields(string(data)), func(root string) bool { return !nameForm().MatchString(root) }), err
}

// publish leaves no root behind but the newest, also of those that a killed process began.
func (p *publication) publish(d target.Delivery, out files.Output) (wrote bool, err error) {
	root := p.Place.Name
	claims, roots, err := p.claims(d.Entity)
	if err != nil {
		return false, err
	}
	begun := len(roots) > 0
	roots = append(roots, strings.Fields(p.old.Name)...)
	here, err := p.survey(root, slices.Contains(roots, root))
	if err == nil && !slices.Contains(roots, root) {
		roots, begun = append(roots, root), true
		err = p.Put(p.ctx, claims, folder.Bytes([]byte(strings.Join(roots, "\n"))))
	}
	if err != nil {
		return false, err
	}
	m := newManifest(out, root, d.Now)
	if wrote = !p.old.describes(m, here) || here.labels != nil && !maps.Equal(here.labels, out.Labels()); !wrote {
		m = p.old
	} else if err := p.write(&m, out, d); err != nil {
		return false, err
	}
	for _, other := range roots {
		stale := here
		if other != root {
			folder.Abandon(p.Folder, other, isPart)
			if stale, err = p.survey(other, true); err != nil {
				return wrote, err
			}
		}
		if err := p.Prune(p.ctx, slices.Collect(maps.Keys(stale.sizes)), m.written()); err != nil {
			return wrote, err
		}
	}
	if begun {
		err = p.Remove(p.ctx, claims)
	}
	return wrote, err
}

// write puts the files, and the manifest last.
func (p *publication) write(m *manifest, out files.Output, d target.Delivery) (err error) {
	if p.inParts() {
		m.Files, err = p.writeParts(out, d.Scratch)
	} else {
		uploads := folder.NewUploads(p.ctx, p.Folder)
		uploads.Checksums = true
		var written []folder.Written
		if written, err = out.Put(p.ctx, uploads, m.Name); err == nil {
			m.Files = []file{{Written: written[0]}}
		}
	}
	if err != nil {
		return err
	}
	return m.write(p.ctx, p.Place, p.manifestName(d.Entity))
}

func (t Target) output(d target.Delivery) (files.Output, error) {
	schema := d.Table.Schema()
	out := files.Output{Entity: d.Entity, Table: d.Table, Layout: parquetw.Layout{Columns: schema.Visible()}, Format: t.Format, MaxBytes: t.MaxBytes, Timeless: t.inParts()}
	var by []record.Column
	for _, name := range t.PartitionBy {
		if at := schema.Find(name); at >= 0 && !slices.Contains(by, schema.Columns[at]) {
			by = append(by, schema.Columns[at])
		} else if at < 0 && !d.StagedDeletes {
			return out, fmt.Errorf("there is no column %q to partition by; mend `partition_by`, or give the entity other `targets`", name)
		}
	}
	err := out.PartitionBy(by)
	return out, err
}
