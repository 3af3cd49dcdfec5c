package kafka

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/spile-agent/spile/internal/fixture"
)

func TestStraysKeepEachKeysLastSighting(t *testing.T) {
	const sightings = 200_000
	s, random := newStrays(t.TempDir(), sightings), rand.New(rand.NewPCG(1, 2))
	want, got := map[placedKey]int{}, map[placedKey]int{}
	for range sightings {
		seen := sighting{placedKey{random.Int32N(2), fmt.Sprintf("%020d", random.IntN(20_000))}, random.IntN(2) == 0}
		if want[seen.placedKey] = 1; seen.removes {
			delete(want, seen.placedKey)
		}
		fixture.Check(t, s.add(seen))
	}
	fixture.Check(t, s.eachStale(func(some []placedKey) error {
		for _, key := range some {
			got[key]++
		}
		return nil
	}))
	if files, _ := os.ReadDir(s.folder); !maps.Equal(got, want) || len(files) < 2 {
		t.Errorf("%d keys from %d files differ from the %d that are stale", len(got), len(files), len(want))
	}
}
