package kafka

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// placedKey is a message's key, and the partition that it is in.
type placedKey struct {
	partition int32
	key       string
}

// sighting is one message.
type sighting struct {
	placedKey
	removes bool
}

// strays holds the sightings of keys that are no rows, in order for each key. They
// are dealt by key into scratch files, so that one file's keys fit in memory. An
// entry is the partition and the key's length, in four bytes each, 1 for a removal
// or 0, and the key.
type strays struct {
	folder string
	seed   maphash.Seed
	// waiting has for each file the entries that are not written yet, of so many bytes in all.
	waiting [][]byte
	bytes   int
}

const entryHead = 9

// newStrays is for at most so many sightings.
func newStrays(folder string, most int64) *strays {
	const perFile, files = 50_000, 1 << 16
	return &strays{folder: folder, seed: maphash.MakeSeed(), waiting: make([][]byte, min(most/perFile+1, files))}
}

func (s *strays) path(file int) string { return filepath.Join(s.folder, strconv.Itoa(file)) }

func (s *strays) add(seen sighting) error {
	var head [entryHead]byte
	binary.BigEndian.PutUint32(head[0:], uint32(seen.partition))
	binary.BigEndian.PutUint32(head[4:], uint32(len(seen.key)))
	if seen.removes {
		head[8] = 1
	}
	file := maphash.String(s.seed, seen.key) % uint64(len(s.waiting))
	s.waiting[file] = append(append(s.waiting[file], head[:]...), seen.key...)
	if s.bytes += entryHead + len(seen.key); s.bytes < 2<<20 {
		return nil
	}
	return s.write()
}

func (s *strays) write() error {
	for file, entries := range s.waiting {
		if entries == nil {
			continue
		}
		f, err := os.OpenFile(s.path(file), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = f.Write(entries)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	clear(s.waiting)
	s.bytes = 0
	return nil
}

// eachStale gives the keys whose last sighting is no removal, some at a time.
func (s *strays) eachStale(do func([]placedKey) error) error {
	for file, last := range s.waiting {
		entries, err := os.ReadFile(s.path(file))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		stale := map[placedKey]bool{}
		for entries = append(entries, last...); len(entries) > 0; {
			end := entryHead + binary.BigEndian.Uint32(entries[4:])
			if key := (placedKey{int32(binary.BigEndian.Uint32(entries)), string(entries[entryHead:end])}); entries[8] == 1 {
				delete(stale, key)
			} else {
				stale[key] = true
			}
			entries = entries[end:]
		}
		for some := range slices.Chunk(slices.Collect(maps.Keys(stale)), 4096) {
			if err := do(some); err != nil {
				return err
			}
		}
	}
	return nil
}
