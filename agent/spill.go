package agent

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spile-agent/spile/internal/disk"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

func spill(store *kv.Store, p source.Package) (uint64, error) {
	header, err := json.Marshal(p.Header)
	if err != nil {
		return 0, err
	}
	return store.Spill(header, p.Data)
}

// eachSpilled calls do with each package of the spill, without its data.
func eachSpilled(store *kv.Store, do func(kv.Spilled, source.Package) error) error {
	list, err := store.Spilled()
	for i := 0; err == nil && i < len(list); i++ {
		var p source.Package
		if err = json.Unmarshal(list[i].Header, &p.Header); err == nil {
			err = do(list[i], p)
		}
	}
	return err
}

// SpilledPackage describes a package in the spill.
type SpilledPackage struct {
	Entity   string       `json:"entity"`
	ID       uint64       `json:"id"`
	Phase    source.Phase `json:"phase"`
	Name     string       `json:"name,omitempty"`
	Received time.Time    `json:"received"`
	Bytes    int          `json:"bytes"`
	SetAside bool         `json:"set_aside"`
	// Path is where it was exported to.
	Path string `json:"path,omitempty"`
}

// Spill lists the packages in the spill. With a folder, it also writes them
// there as a replay connection reads them. They stay in the spill.
func (a *Agent) Spill(s Selection, folder string) ([]SpilledPackage, error) {
	entities, err := a.selected(s)
	all := []SpilledPackage{}
	for i := 0; err == nil && i < len(entities); i++ {
		e := entities[i]
		err = a.reading(e, func(store *kv.Store) error {
			return eachSpilled(store, func(s kv.Spilled, p source.Package) (err error) {
				out := SpilledPackage{e.Name, s.ID, p.Phase, p.Name, p.Received, p.Size, s.Aside, ""}
				if folder != "" {
					out.Path, err = exportPackage(e, store, s, p, folder)
				}
				all = append(all, out)
				return err
			})
		})
	}
	return all, err
}

func exportPackage(e *Entity, store *kv.Store, s kv.Spilled, p source.Package, folder string) (path string, err error) {
	object, err := source.RecordingFolder(e.Settings.Object)
	if err != nil {
		return "", err
	}
	folder = filepath.Join(folder, object)
	if err := disk.MakePrivateFolder(folder); err != nil {
		return "", err
	}
	if p.Data, err = store.Package(s); err != nil {
		return "", err
	}
	path = filepath.Join(folder, fmt.Sprintf("%s-%010d.json", e.Name, s.ID))
	return path, source.WriteRecording(path, p)
}
