// Package replay is a source of recorded packages: the files
// PATH/OBJECT/*.json, in name order, each once.
package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
	"github.com/spile-agent/spile/source/odata/feed"
)

// Connection is a folder with a subfolder for each object.
type Connection struct{ Path string }

// Source implements [source.Connection].
func (c Connection) Source(s source.Settings) (source.Source, error) {
	object, err := source.RecordingFolder(s.Object)
	if err != nil {
		return nil, err
	}
	if s.Capture == source.Compare {
		return nil, errors.New("recordings are read once, and cannot be compared")
	}
	return &replay{s, c.Path, object}, nil
}

type replay struct {
	source.Settings
	path, object string
}

func (r *replay) Origin() map[string]string { return map[string]string{"kind": "replay"} }

func (r *replay) Subscription() string { return "" }

func (r *replay) Decode(p source.Package, known *record.Schema) (source.Decoded, error) {
	if p.Format == feed.Format {
		return feed.Decoder{Settings: r.Settings}.Decode(p, known)
	}
	return envelope.Decoder{Settings: r.Settings}.Decode(p, known)
}

// Read keeps its position as the name of the full read, a slash, and the last file's name.
func (r *replay) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		standing, err := round.Wait()
		if err != nil {
			return err
		}
		read, last, _ := strings.Cut(standing.Position, "/")
		read = cmp.Or(read, rand.Text())
		loaded := read == standing.Read
		if loaded && !r.Subscribes() {
			return nil
		}
		folder, names, err := r.pending(round, last)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			p, err := source.ReadRecording(filepath.Join(folder, name))
			if err != nil {
				return err
			}
			// A recording of changes says that the load before it had ended.
			p.Last = p.Last || p.Phase == source.Changes
			if p.Phase != source.Stream {
				p.Phase = source.Load
			}
			if loaded {
				p.Phase = source.Changes
			}
			p.Format, p.ReadFollows = cmp.Or(p.Format, envelope.Format), false
			p.Read, p.Position, p.Name = read, read+"/"+name, name
			if err := put(p); err != nil {
				return err
			}
			if !r.Subscribes() {
				if standing, err := round.Wait(); err != nil || standing.Read == read {
					return err
				}
			}
		}
		return nil
	})
}

// pending returns the files after last. The notes hold the names that were
// there before, so that a file which arrives out of order is not passed over.
func (r *replay) pending(round source.Round, last string) (folder string, names []string, err error) {
	folder, names, err = r.list()
	if err != nil {
		return "", nil, err
	}
	notes, err := round.Notes()
	if err != nil {
		return "", nil, err
	}
	var seen []string
	if last != "" {
		if err := json.Unmarshal(notes, &seen); err != nil {
			return "", nil, err
		}
	}
	first := 0
	for ; first < len(names) && names[first] <= last; first++ {
		if _, found := slices.BinarySearch(seen, names[first]); !found {
			return "", nil, fmt.Errorf("%s is new, but its name comes before %s, which has been read; give it a later name, or remove it",
				filepath.Join(folder, names[first]), last)
		}
	}
	if first == len(names) && last == "" {
		round.Warn("there are no recorded packages in " + folder + " to load from")
	}
	if first == len(names) {
		return folder, nil, nil
	}
	if notes, err = json.Marshal(names); err != nil {
		return "", nil, err
	}
	return folder, names[first:], round.SaveNotes(notes)
}

// list finds the object's folder, in any case, and returns its packages in name order.
func (r *replay) list() (folder string, names []string, err error) {
	folder = filepath.Join(r.path, r.object)
	if _, err := os.Stat(folder); err != nil {
		others, _ := os.ReadDir(r.path)
		if i := slices.IndexFunc(others, func(e os.DirEntry) bool { return strings.EqualFold(e.Name(), r.object) }); i >= 0 {
			folder = filepath.Join(r.path, others[i].Name())
		}
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return "", nil, fmt.Errorf("no recorded packages: %w", err)
	}
	for _, e := range entries {
		if strings.EqualFold(filepath.Ext(e.Name()), ".json") && !strings.HasPrefix(e.Name(), ".") && !e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return folder, names, nil
}
