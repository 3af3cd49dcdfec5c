package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/kv"
)

const manifestName = "spile-backup.json"

// manifest lies in a backup's folder, beside one state file for each entity.
type manifest struct {
	Entities []Saved `json:"entities"`
}

// Saved is an entity in a backup.
type Saved struct {
	Entity string    `json:"entity"`
	Rows   int64     `json:"rows"`
	Time   time.Time `json:"time"`
	// Seamless is set where the entity goes on from a handover with no reconcile.
	Seamless bool `json:"seamless"`
}

func (s Saved) in(folder string) string {
	return filepath.Join(folder, strings.ToLower(s.Entity)+stateExtension)
}

func readManifest(folder string) (m manifest, err error) {
	data, err := os.ReadFile(filepath.Join(folder, manifestName))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err == nil && slices.ContainsFunc(m.Entities, func(s Saved) bool { return !entityName().MatchString(s.Entity) }) {
		err = errors.New("an entity's name is not valid")
	}
	if err != nil {
		return m, fmt.Errorf("%s is not a spile backup: %w", folder, err)
	}
	return m, nil
}

func (m manifest) has(entity string) bool {
	return slices.ContainsFunc(m.Entities, func(s Saved) bool { return strings.EqualFold(s.Entity, entity) })
}

func (m manifest) write(folder string) error {
	return disk.WriteFile(filepath.Join(folder, manifestName), 0o600, func(w io.Writer) error { return json.NewEncoder(w).Encode(m) })
}

// BackupRequest asks for a copy of some entities' state in a folder.
type BackupRequest struct {
	Selection
	Path string
	// Handover retires the state here, so that another host can go on from the backup.
	Handover bool
}

// Backup makes a folder appear whole, in place of any earlier backup, whose
// other entities it keeps. Only a handover waits for a round.
func (a *Agent) Backup(ctx context.Context, req BackupRequest) ([]Saved, error) {
	entities, err := a.selected(req.Selection)
	if err != nil {
		return nil, err
	}
	m := manifest{Entities: []Saved{}}
	earlier, _ := readManifest(req.Path) // there may be none
	// A state that is handed over stays locked until it is retired.
	var handed []*kv.Store
	defer func() {
		for _, store := range handed {
			store.Close()
		}
	}()
	ours := func(name string) bool { return name == manifestName || filepath.Ext(name) == stateExtension }
	if err := isBackup(req.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	err = disk.WriteFolder(req.Path, 0o700, ours, func(folder string) error {
		for _, e := range entities {
			save := func(store *kv.Store) error {
				if state, err := store.State(); err == nil && !state.Loaded() && earlier.has(e.Name) && !req.Handover {
					a.log().Warn("it has no rows yet, so the backup keeps the earlier ones", "entity", e.Name)
					return nil
				}
				saved, err := a.save(ctx, e, store, folder, req.Handover)
				m.Entities = append(m.Entities, saved)
				return err
			}
			var err error
			if !req.Handover {
				err = a.reading(e, save)
			} else if store, openErr := a.openExisting(ctx, e); openErr == nil {
				handed, err = append(handed, store), e.blame(save(store))
			} else if !errors.Is(openErr, fs.ErrNotExist) {
				err = e.blame(openErr)
			}
			if err != nil {
				return err
			}
		}
		if len(m.Entities) == 0 {
			return errors.New("there is no state to back up yet")
		}
		all := manifest{slices.Clone(m.Entities)}
		for _, s := range earlier.Entities {
			// It may be the only copy of a state that is lost.
			if !m.has(s.Entity) {
				if err := keep(ctx, s.in(req.Path), s.in(folder)); err != nil {
					return fmt.Errorf("keep %s of the earlier backup: %w", s.Entity, err)
				}
				all.Entities = append(all.Entities, s)
			}
		}
		// Retired before the backup appears, two hosts never both hold live state.
		for _, store := range handed {
			if err := store.Control(func(c *kv.Control) { c.HandedOver = true }); err != nil {
				return err
			}
		}
		return all.write(folder)
	})
	return m.Entities, err
}

func keep(ctx context.Context, from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	return disk.WriteFile(to, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, original)
		return cmp.Or(err, context.Cause(ctx))
	})
}

// isBackup fails unless a folder holds nothing but a backup.
func isBackup(folder string) error {
	files, err := os.ReadDir(folder)
	if err != nil || len(files) == 0 {
		return err
	}
	m, _ := readManifest(folder)
	for _, f := range files {
		if path := filepath.Join(folder, f.Name()); f.Name() != manifestName && !slices.ContainsFunc(m.Entities, func(s Saved) bool { return s.in(folder) == path }) {
			return fmt.Errorf("%s is in the way, and is no part of a spile backup; choose another path", path)
		}
	}
	return nil
}

func (a *Agent) save(ctx context.Context, e *Entity, store *kv.Store, folder string, handover bool) (Saved, error) {
	state, err := store.State()
	// State that was handed over before may have moved on elsewhere.
	saved := Saved{e.Name, state.Rows, a.now(), handover && !state.HandedOver && state.Load == nil}
	if err != nil {
		return saved, err
	}
	a.show(Progress{e.Name, "backing up", state.Rows})
	return saved, store.Backup(ctx, saved.in(folder))
}

// Restore puts a backup in the place of the named entities' state, or of all that
// it holds. Unless that is seamless, the next round reconciles before it publishes.
func (a *Agent) Restore(ctx context.Context, path string, names []string) (restored []Saved, err error) {
	m, err := readManifest(path)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(m.Entities, func(s Saved) bool { return matches(name, s.Entity) }) {
			return nil, usagef("the backup holds no entity %q", name)
		}
	}
	var failures []error
	for i, s := range m.Entities {
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return matches(name, s.Entity) }) {
			continue
		}
		a.show(Progress{s.Entity, "restoring", s.Rows})
		// A handover is seamless only once, since the subscription then moves on.
		e := a.Config.unnamed(s.Entity)
		open := func() (*kv.Store, error) { return a.openToWrite(ctx, e, kv.Options{}) }
		s.Seamless, err = kv.Restore(ctx, s.in(path), e.state, open, func() bool {
			m.Entities[i].Seamless = false
			return s.Seamless && m.write(path) == nil
		})
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.Entity, err))
		} else {
			restored = append(restored, s)
		}
	}
	return restored, errors.Join(failures...)
}

// Compacted is the size of a state file, in bytes, before and after.
type Compacted struct {
	Entity string `json:"entity"`
	Before int64  `json:"before"`
	After  int64  `json:"after"`
}

// Compact gives the free pages of state files back to the file system.
func (a *Agent) Compact(ctx context.Context, s Selection) (all []Compacted, err error) {
	err = a.each(ctx, s, func(e *Entity) error {
		store, err := a.openExisting(ctx, e)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer store.Close()
		before, _, err := store.Usage()
		if err = cmp.Or(err, a.compact(ctx, e, store)); err != nil {
			return err
		}
		after, err := os.Stat(e.state)
		if err == nil {
			all = append(all, Compacted{e.Name, before, after.Size()})
		}
		return err
	})
	return all, err
}

// compact closes the store, unless there is no room.
func (a *Agent) compact(ctx context.Context, e *Entity, store *kv.Store) error {
	_, used, err := store.Usage()
	if err = cmp.Or(err, needRoom(e.folder(), used+used/16, "the state file is left as it is")); err != nil {
		return err
	}
	return store.Compact(ctx)
}
