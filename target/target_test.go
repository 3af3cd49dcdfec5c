package target_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

func TestMain(m *testing.M) { fixture.Main(m) }

func TestNoTwoKeysAreSpeltAlike(t *testing.T) {
	for want, cells := range map[string][]string{"4711_000010": {"4711", "000010"}, "A_B 50%": {"A_B 50%"}, "A%5FB_C": {"A_B", "C"}} {
		if got := target.JoinKey(cells); got != want {
			t.Errorf("%q = %q, want %q", cells, got, want)
		}
	}
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"_", "%", "5F", "5", "F", "FF", "--", "\xFF", "\x00", "\uFFFD", "ü"}), 0, 4)
	cell := rapid.Map(pieces, func(p []string) string { return strings.Join(p, "") })
	seen := map[string]string{}
	rapid.Check(t, func(t *rapid.T) {
		cells := rapid.SliceOfN(cell, 1, 3).Draw(t, "cells")
		if key := target.JoinKey(cells); !utf8.ValidString(key) || !slices.Equal(target.SplitKey(key, len(cells)), cells) {
			t.Fatalf("%q is joined as %q", cells, key)
		}
		text := target.KeyText(cells[0])
		if other, taken := seen[text]; taken && other != cells[0] || !utf8.ValidString(text) {
			t.Fatalf("%q and %q are both %q", cells[0], other, text)
		}
		seen[text] = cells[0]
	})
}

func TestOnlyThePartsWithChangedBlocksAreCutAnew(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var blocks []record.Block
		for i, size := range rapid.SliceOfN(rapid.IntRange(1, 120), 1, 40).Draw(t, "sizes") {
			blocks = append(blocks, record.Block{First: []byte{byte(i)}, Rows: size, Bytes: size, Digest: uint64(i)})
		}
		before := target.Cut(blocks, nil, 100)
		var ids []string
		for _, p := range before {
			ids = append(ids, p.ID)
		}
		changed := &blocks[rapid.IntRange(0, len(blocks)-1).Draw(t, "changed")]
		changed.Digest += 1000
		after := target.Cut(blocks, ids, 100)
		for _, p := range before {
			if kept := slices.ContainsFunc(after, func(q target.Part) bool { return q.ID == p.ID }); kept == p.Blocks.Contains(changed.First) {
				t.Fatalf("part %+v is kept: %t", p, kept)
			}
		}
		for _, b := range blocks {
			holders := slices.DeleteFunc(slices.Clone(after), func(p target.Part) bool { return !p.Blocks.Contains(b.First) })
			if len(holders) != 1 || holders[0].Rows > int64(max(100, b.Rows)) {
				t.Fatalf("block %+v is in %+v", b, holders)
			}
		}
	})
}
