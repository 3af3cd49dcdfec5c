// Package replay is a source of recorded packages: the files
// PATH/OBJECT/*.json, in name order, each once.
package replay

import (
	"cmp"
	"context"
	"crypto/rand"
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
	"github.com/spile-agent/spile/source/table"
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
	switch p.Format {
	case feed.Format:
		return feed.Decoder{Settings: r.Settings}.Decode(p, known)
	case table.Format:
		return table.Decoder{Settings: r.Settings}.Decode(p, known)
	}
	return envelope.Decoder{Settings: r.Settings}.Decode(p, known)
}

// Kept implements [source.Source]. Recordings need no subscription.
func (r *replay) Kept([]byte) (bool, []string) { return true, nil }

// notes is what the source remembers between rounds.
type notes struct {
	// Names are the files that were there, so that one which arrives out of order is not passed over.
	Names []string `json:"names"`
	// Gone is set once a file that was read has been removed.
	Gone bool `json:"gone,omitempty"`
}

// reader is one round. Its position is the name of the full read, a slash, and the last file's name.
type reader struct {
	source.Round
	put    func(source.Package) error
	folder string
	names  []string
}

func (r *replay) Read(ctx context.Context, round source.Round) iter.Seq2[source.Package, error] {
	return source.Packages(func(put func(source.Package) error) error {
		standing, err := round.Wait()
		if err != nil {
			return err
		}
		read, last, _ := strings.Cut(standing.Position, "/")
		task, loaded := round.Request().Task, read == standing.Read && read != ""
		if loaded && !r.Subscribes() && task != source.Snapshot {
			return nil
		}
		if !loaded && standing.Read != "" {
			last = "" // a read that replaces rows starts from the first file
		}
		in := reader{Round: round, put: put}
		if in.folder, in.names, err = r.list(); err != nil {
			return err
		}
		first, whole, err := in.pending(last, standing.Position == "" && (standing.Reload || standing.Read == ""))
		switch {
		case err != nil:
			return err
		case !whole && (task == source.Snapshot || !loaded && standing.Read != ""):
			return errors.New("files that were read have been removed, so the recordings no longer hold all rows; `spile reload` reads those that are there")
		case task == source.Snapshot, task == source.Sync && standing.Read != "" && (!loaded || standing.Owed && whole):
			return in.readAll(ctx, !r.Subscribes())
		case task == source.Drain && !loaded:
			return source.ErrNotLive
		case loaded:
			return in.read(ctx, in.names[first:], read, func(p *source.Package) bool {
				p.Phase = source.Changes
				return false
			})
		}
		return in.read(ctx, in.names[first:], cmp.Or(read, rand.Text()), func(p *source.Package) bool { return !r.Subscribes() && endsLoad(*p) })
	})
}

func endsLoad(p source.Package) bool {
	if p.Last || p.Format != envelope.Format || p.Phase == source.Stream {
		return p.Last
	}
	_, last := envelope.Peek(p.Data)
	return last
}

// readAll makes one full read of the load, and of the changes after it if they are wanted.
func (r reader) readAll(ctx context.Context, onlyLoad bool) error {
	ended := false
	return r.read(ctx, r.names, rand.Text(), func(p *source.Package) bool {
		ended = ended || endsLoad(*p)
		p.Last = ended && (onlyLoad || p.Name == r.names[len(r.names)-1])
		p.GoesOn = !p.Last
		return p.Last
	})
}

// read hands over files as a full read, unless edit says otherwise, until edit tells it to stop.
func (r reader) read(ctx context.Context, names []string, read string, edit func(*source.Package) (stop bool)) error {
	spent := make(chan []byte, 1)
	for _, name := range names {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		var spare []byte
		select {
		case spare = <-spent:
		default:
		}
		p, err := source.ReadRecording(filepath.Join(r.folder, name), spare)
		if err != nil {
			return err
		}
		if p.Phase == source.Keys {
			r.Warn(name + " is part of a comparison of keys, which is not replayed")
			p.Phase, p.Context, p.Data = source.Changes, nil, nil
		}
		if len(p.Data) < len(spare)/2 {
			spent = make(chan []byte, 1) // a load is about to be merged, and needs the memory
		}
		// A recording of changes says that the load before it had ended.
		p.Last = p.Last || p.Phase == source.Changes
		if p.Phase != source.Stream {
			p.Phase = source.Load
		}
		p.Format, p.ReadFollows, p.GoesOn = cmp.Or(p.Format, envelope.Format), false, false
		p.Read, p.Position, p.Name, p.Spent = read, read+"/"+name, name, spent
		stop := edit(&p)
		if err := r.put(p); err != nil || stop {
			return err
		}
	}
	return nil
}

// pending returns the place of the first file after last, and whether all before it are still there.
func (r reader) pending(last string, afresh bool) (first int, whole bool, err error) {
	var n notes
	if !afresh {
		if err := source.ReadNotes(r.Round, &n); err != nil {
			return 0, false, err
		}
	}
	for ; first < len(r.names) && r.names[first] <= last; first++ {
		if _, found := slices.BinarySearch(n.Names, r.names[first]); !found {
			return 0, false, fmt.Errorf("%s is new, but its name comes before %s, which has been read; give it a later name, or remove it",
				filepath.Join(r.folder, r.names[first]), last)
		}
	}
	n.Gone = n.Gone || slices.ContainsFunc(n.Names, func(name string) bool {
		_, found := slices.BinarySearch(r.names, name)
		return !found && (name <= last || last == "")
	})
	if len(r.names) == 0 && last == "" {
		r.Warn("there are no recorded packages in " + r.folder + " to load from")
	}
	if first < len(r.names) {
		err = source.WriteNotes(r.Round, notes{r.names, n.Gone})
	}
	return first, !n.Gone, err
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
