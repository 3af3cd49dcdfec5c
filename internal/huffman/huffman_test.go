package huffman_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/huffman"
)

func TestZSTDReadsAFrameBack(t *testing.T) {
	reader, err := zstd.NewReader(nil)
	fixture.Check(t, err)
	defer reader.Close()
	random := rand.New(rand.NewPCG(5, 6))
	var c huffman.Coder
	for _, size := range []int{1, 2, 11, 12, 13, 30, 1023, 1024, 16 << 10, 128<<10 - 1, 128 << 10, 128<<10 + 1, 256<<10 - 1, 512 << 10} {
		for _, letters := range []int{1, 2, 16, 255, 256} {
			data := make([]byte, size)
			for i := range data {
				data[i] = byte(random.IntN(letters))
			}
			frame := c.Append([]byte("before"), data)[len("before"):]
			if got, err := reader.DecodeAll(frame, nil); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("%d bytes of %d letters come back as %d others, %v", size, letters, len(got), err)
			}
			if letters == 16 && size > 1000 && len(frame) > size*6/10 {
				t.Errorf("%d bytes of four bits each take %d", size, len(frame))
			}
		}
	}
}
