package sdk

import (
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func TestToUTF8(t *testing.T) {
	piece := rapid.OneOf(
		rapid.StringMatching(`[\x00-\x7f]{0,20}`), rapid.StringN(0, 3, -1),
		rapid.SampledFrom([]string{"\u0080", "\u0100", "\u07ff", "\u0800", "\uffff", "\U00010000", "\U0010ffff", "high", "low"}))
	rapid.Check(t, func(t *rapid.T) {
		var units []uint16
		var want string
		for _, p := range rapid.SliceOf(piece).Draw(t, "pieces") {
			switch p {
			case "high":
				units, want = append(units, 0xd83d), want+"\xed\xa0\xbd"
			case "low":
				units, want = append(units, '.', 0xdfff), want+".\xed\xbf\xbf"
			default:
				units, want = append(units, utf16.Encode([]rune(p))...), want+p
			}
		}
		if got := toUTF8(units); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestToUTF8AllocatesOnce(t *testing.T) {
	units := terminated(strings.Repeat("plain text, grüße 東京 \U0001F69A", 1000))
	if n := testing.AllocsPerRun(10, func() { toUTF8(units) }); n != 1 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkToUTF8(b *testing.B) {
	for _, c := range []struct{ name, line string }{
		{"ascii", "0000004711,OR,1010,2026-03-14,1500.00,EUR,Mueller GmbH,,,X\n"},
		{"european", "0000004711,OR,1010,2026-03-14,1500.00,EUR,Müller GmbH,,,X\n"},
		{"japanese", "東京都千代田区丸の内\n"},
	} {
		b.Run(c.name, func(b *testing.B) {
			text := strings.Repeat(c.line, 8<<20/len(c.line))
			units := terminated(text)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				toUTF8(units)
			}
		})
	}
}
