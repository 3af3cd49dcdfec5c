//go:build !linux

package kv

import (
	"os"

	bolt "go.etcd.io/bbolt"
)

// These systems are left to manage mapped pages by themselves.

func releasePages(*bolt.Tx) {}
func willRead([]byte)       {}

func willReadOn([]byte, int) {}

func abandon(f *os.File) { _ = f.Close() }

// firstMap is 0, since Windows would make the file as large.
const firstMap = 0
