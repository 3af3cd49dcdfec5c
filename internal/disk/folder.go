package disk

import (
	"io/fs"
	"os"
	"path/filepath"
)

// Prepare makes path's folder, and returns what path leads to, so that a link stays a link.
func Prepare(path string) (string, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return path, MakeFolder(filepath.Dir(path), 0o777)
}

// WriteFolder puts what fill writes into a new folder at path, whole or not at
// all. Of the files of a folder that is there, only those are removed whose names are ours.
func WriteFolder(path string, perm fs.FileMode, ours func(name string) bool, fill func(folder string) error) error {
	path, err := Prepare(path)
	if err != nil {
		return err
	}
	RemoveLeftovers(path, ours)
	temp := TempName(path)
	if err := os.Mkdir(temp, perm); err != nil {
		return err
	}
	defer remove(temp, ours)
	if err := fill(temp); err != nil {
		return err
	}
	if old, err := os.Lstat(path); err == nil {
		_ = os.Chmod(temp, old.Mode()) // a file system may have no modes
		return Swap(temp, path)
	}
	return Rename(temp, path)
}

// RemoveLeftovers removes what writers of path have left, as WriteFolder removes a folder.
func RemoveLeftovers(path string, ours func(name string) bool) {
	for _, old := range Leftovers(path) {
		// The new name makes a writer that is still at work fail, where it would
		// otherwise publish what is left of its folder.
		if taken := TempName(path); os.Rename(old, taken) == nil {
			remove(taken, ours)
		}
	}
}

// remove removes what it can. What stays only takes room.
func remove(folder string, ours func(name string) bool) {
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if inner := filepath.Join(folder, e.Name()); e.IsDir() {
			remove(inner, ours)
		} else if ours(e.Name()) || IsTemp(e.Name()) {
			_ = os.Remove(inner)
		}
	}
	_ = os.Remove(folder)
}
