//go:build !linux

package kv

import bolt "go.etcd.io/bbolt"

// These systems are left to manage mapped pages by themselves.

func releasePages(*bolt.Tx) {}
func willRead([]byte)       {}
