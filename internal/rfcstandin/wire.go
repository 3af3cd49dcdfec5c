package rfcstandin

import (
	"bufio"
	"encoding/binary"
	"io"
	"unicode/utf16"
	"unicode/utf8"
)

// wire carries numbers of four bytes, and texts as a number and that many UTF-16
// units, all in the host's byte order. After err, reads give zeros. A failed
// write shows when out is flushed.
type wire struct {
	in  *bufio.Reader
	out *bufio.Writer
	err error
}

func (w *wire) read(n int) []byte {
	b := make([]byte, n)
	if w.err == nil {
		_, w.err = io.ReadFull(w.in, b)
	}
	return b
}

func (w *wire) number() int { return int(binary.NativeEndian.Uint32(w.read(4))) }

func (w *wire) text() string {
	b := w.read(2 * w.number())
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = binary.NativeEndian.Uint16(b[2*i:])
	}
	return string(utf16.Decode(units))
}

func (w *wire) putNumber(n int) { _, _ = w.out.Write(binary.NativeEndian.AppendUint32(nil, uint32(n))) }

// putText sends the three-byte form of half a surrogate pair as that half.
func (w *wire) putText(text string) {
	b := make([]byte, 0, 2*len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if size == 1 && len(text) >= 3 && text[0] == 0xed {
			r, size = 0xd000|rune(text[1]&0x3f)<<6|rune(text[2]&0x3f), 3
		}
		if r > 0xffff {
			var first rune
			first, r = utf16.EncodeRune(r)
			b = binary.NativeEndian.AppendUint16(b, uint16(first))
		}
		b, text = binary.NativeEndian.AppendUint16(b, uint16(r)), text[size:]
	}
	w.putNumber(len(b) / 2)
	_, _ = w.out.Write(b)
}
