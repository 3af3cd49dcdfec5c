package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// eachFile visits a file, or all files in a folder.
func eachFile(root string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		return visit(path, info)
	})
}

func treeSize(root string) (size int64, err error) {
	err = eachFile(root, func(_ string, info fs.FileInfo) error {
		size += info.Size()
		return nil
	})
	return size, err
}

// syncTree keeps the writing back of a run's input out of the run's time.
func syncTree(root string) error {
	return eachFile(root, func(path string, _ fs.FileInfo) error {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(f.Sync(), f.Close())
	})
}

// replaceTree makes to a copy of the folder from.
func replaceTree(to, from string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	return syncTree(to)
}
