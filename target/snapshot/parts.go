package snapshot

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/files"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// A part's name follows from its content, so a reader who has listed one publication never opens a file of another.
var isPart = regexp.MustCompile(`^part-[0-9a-f]{32}-\d+\.(parquet|csv|json|jsonl)$`).MatchString

// parts is the files of a folder that is being replaced.
type parts struct {
	*publication
	out     files.Output
	staging folder.Staging
	uploads *folder.Uploads
	// earlier holds the files of the last publication that are still there, by their names within its folder.
	earlier map[string]file
	kept    []file
	// partOf holds the part of each new file.
	partOf map[string]string
}

func (p *publication) writeParts(out files.Output, scratch string) (all []file, err error) {
	w := parts{publication: p, out: out, earlier: map[string]file{}, partOf: map[string]string{}}
	if p.old.Layout == out.Digest() {
		there, err := p.survey(p.old.Name, true)
		if err != nil {
			return nil, err
		}
		for _, f := range slices.DeleteFunc(slices.Clone(p.old.Files), there.lacks) {
			w.earlier[strings.TrimPrefix(f.Name, p.old.Name+"/")] = f
		}
	}
	err = folder.Replace(p.Folder, p.Place.Name, isPart, func(s folder.Staging) (err error) {
		w.staging, w.uploads = s, folder.NewUploads(p.ctx, s)
		if w.uploads.Checksums = true; out.By == nil {
			err = w.byKey()
		} else {
			err = w.byPartition(scratch)
		}
		written, err := w.uploads.Wait(err)
		for _, f := range written {
			all = append(all, file{f, w.partOf[f.Name]})
		}
		return err
	})
	return slices.SortedFunc(slices.Values(append(all, w.kept...)), func(a, b file) int { return cmp.Compare(a.Name, b.Name) }), err
}

func (w *parts) name(digest []byte, n int) string {
	return fmt.Sprintf("part-%x-%02d%s", digest[:16], n+1, w.Format.Extension())
}

// keep lets a file stay, where the last publication has it.
func (w *parts) keep(name string) bool {
	f, there := w.earlier[name]
	if name = w.Place.Name + "/" + name; !there || !w.staging.Keep(f.Name, name) {
		return false
	}
	f.Name = name
	w.kept = append(w.kept, f)
	return true
}

// byKey writes the runs of blocks that have changed.
func (w *parts) byKey() error {
	blocks, err := w.out.Table.Blocks()
	if err != nil {
		return err
	}
	rows, names := map[string]int64{}, map[string][]string{}
	for name, f := range w.earlier {
		rows[f.Part], names[f.Part] = rows[f.Part]+f.Rows, append(names[f.Part], name)
	}
	var part target.Part
	var n int
	s, err := w.out.Series(func() (format.File, error) {
		digest := sha256.Sum256([]byte(part.ID + w.out.Digest()))
		name := w.name(digest[:], n)
		if n++; w.keep(name) {
			return &format.Stream{Writer: io.Discard}, nil // it is another file of the part that has gone
		}
		w.partOf[w.Place.Name+"/"+name] = part.ID
		return w.uploads.Start(w.Place.Name + "/" + name)
	})
	if err != nil {
		return err
	}
	// The footer needs room too. Without a limit, parts are of a size that engines like.
	all := target.Cut(blocks, slices.Collect(maps.Keys(rows)), cmp.Or(w.MaxBytes*9/10, 128<<20))
	if all == nil {
		all = []target.Part{{ID: "empty"}}
	}
	for _, part = range all {
		if names := names[part.ID]; names != nil && rows[part.ID] == part.Rows && w.keep(names[0]) {
			if slices.ContainsFunc(names[1:], func(name string) bool { return !w.keep(name) }) {
				return fmt.Errorf("a file of %s has gone while it was being kept", w.Locate(w.old.Name))
			}
			continue
		}
		out := w.out
		out.Layout.Blocks, n = part.Blocks, 0
		if err := out.Fill(w.ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// byPartition writes each file on this host first, since only its bytes tell whether it has changed.
func (w *parts) byPartition(scratch string) error {
	draft, err := os.Create(filepath.Join(scratch, "draft"))
	if err != nil {
		return err
	}
	defer draft.Close()
	return w.out.Partition(w.ctx, filepath.Join(scratch, "sorted"), func(partition string, n int) (format.File, error) {
		return &drafted{parts: w, draft: draft, sum: sha256.New(), partition: partition, n: n}, nil
	})
}

type drafted struct {
	*parts
	draft     *os.File
	size      int64
	sum       hash.Hash
	partition string
	n         int
}

func (d *drafted) Write(data []byte) (int, error) {
	d.sum.Write(data)
	n, err := d.draft.WriteAt(data, d.size)
	d.size += int64(n)
	return n, err
}

func (d *drafted) Commit(rows int64) error {
	name := d.partition + d.name(d.sum.Sum(nil), d.n)
	if d.keep(name) {
		return nil
	}
	upload, err := d.uploads.Start(d.Place.Name + "/" + name)
	if err == nil {
		_, err = io.Copy(upload, io.NewSectionReader(d.draft, 0, d.size))
	}
	if err != nil {
		return err
	}
	return upload.Commit(rows)
}
