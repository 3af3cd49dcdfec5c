package deltalake

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/folder"
	"github.com/spile-agent/spile/target/format"
)

// A data file is named after its part, its layout, and the writing that it is from,
// since other writers keep names in their checkpoints and may drop tags.
var dataName = lazy.Regexp(`^part-([0-9a-f]+-[0-9a-f]+-[0-9a-f]+)-([0-9a-f]{8})-[0-9a-f]{32}-\d+\.parquet$`)

// stats has no bounds: a wrong one hides rows, and each row group has its own.
type stats struct {
	Rows int64 `json:"numRecords"`
}

func rowsOf(files []add) (rows int64) {
	for _, f := range files {
		var s stats
		_ = json.Unmarshal([]byte(f.Stats), &s) // a file without a count is written again
		rows += s.Rows
	}
	return rows
}

// partsOf returns, by their parts' IDs, those of some files that are there and have the present layout.
func (p *publication) partsOf(t *table, files []add) map[string][]add {
	parts, layout := map[string][]add{}, p.out.Digest()
	for _, f := range files {
		if match := dataName().FindStringSubmatch(f.Path); match != nil && match[2] == layout && t.there[f.Path].Size == f.Size {
			parts[match[1]] = append(parts[match[1]], f)
		}
	}
	return parts
}

// files returns the files that hold the present rows, and writes those that are not there.
func (p *publication) files(ctx context.Context, t *table) (all []add, err error) {
	blocks, err := p.Table.Blocks()
	if err != nil {
		return nil, err
	}
	parts := p.partsOf(t, p.written)
	maps.Copy(parts, p.partsOf(t, slices.Collect(maps.Values(t.live))))
	var missing []target.Part
	// The footer needs room too.
	for _, part := range target.Cut(blocks, slices.Collect(maps.Keys(parts)), p.out.MaxBytes*9/10) {
		if rowsOf(parts[part.ID]) == part.Rows {
			all = append(all, parts[part.ID]...)
		} else if part.Rows > 0 {
			missing = append(missing, part)
		}
	}
	written, err := p.write(ctx, t, missing)
	if err != nil {
		return nil, err
	}
	p.written = append(p.written, written...)
	if all = append(all, written...); rowsOf(all) != p.Table.Rows() {
		return nil, fmt.Errorf("the files for %s have %d rows, and should have %d; %s", t.Locate(t.Name), rowsOf(all), p.Table.Rows(), startAfresh)
	}
	return all, nil
}

func (p *publication) write(ctx context.Context, t *table, parts []target.Part) (all []add, err error) {
	var part target.Part
	var names []string
	out, uploads, writing := p.out, folder.NewUploads(ctx, t.Folder), uuid.New()
	s, err := out.Series(func() (format.File, error) {
		name := fmt.Sprintf("part-%s-%s-%x-%d.parquet", part.ID, out.Digest(), writing[:], len(names))
		names = append(names, name)
		return uploads.Start(t.path(name))
	})
	for ; len(parts) > 0 && err == nil; parts = parts[1:] {
		part, out.Layout.Blocks = parts[0], parts[0].Blocks
		err = out.Fill(ctx, s)
	}
	written, err := uploads.Wait(err)
	if err != nil {
		// They would keep a full disk full until they count as abandoned.
		for _, name := range names {
			if t.Remove(ctx, t.path(name)) != nil {
				break
			}
		}
		return nil, err
	}
	for i, f := range written {
		counts, _ := json.Marshal(stats{f.Rows})
		all = append(all, add{Path: names[i], Partition: map[string]string{}, Size: f.Bytes, Modified: p.now().UnixMilli(), DataChange: true, Stats: string(counts)})
	}
	return all, nil
}
