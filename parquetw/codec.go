package parquetw

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/internal/huffman"
)

// Codec is a way to compress pages.
type Codec string

// The codecs.
const (
	Zstd   Codec = "zstd"
	Snappy Codec = "snappy"
	Gzip   Codec = "gzip"
	None   Codec = "none"
)

// ParseCodec reads a codec's name, in any case. No name means Zstd.
func ParseCodec(name string) (Codec, error) {
	switch c := Codec(strings.ToLower(name)); c {
	case "":
		return Zstd, nil
	case Zstd, Snappy, Gzip, None:
		return c, nil
	}
	return "", fmt.Errorf("unknown compression %q; use zstd, snappy, gzip or none", name)
}

// Readable tells whether row groups in the codec can be read back.
func (c Codec) Readable() bool { return c == Zstd || c == Snappy }

func (c Codec) format() format.CompressionCodec {
	switch c {
	case Zstd:
		return format.Zstd
	case Snappy:
		return format.Snappy
	case Gzip:
		return format.Gzip
	}
	return format.Uncompressed
}

// compressor makes each codec's state when it is first needed. What its methods
// return is valid until the next call.
type compressor struct {
	zstdOut *zstd.Encoder
	zstdIn  *zstd.Decoder
	gzipOut *gzip.Writer
	huffman huffman.Coder
	buf     []byte
}

func (z *compressor) compress(codec Codec, page []byte) (out []byte, err error) {
	switch codec {
	case Zstd:
		if z.zstdOut == nil {
			z.zstdOut, err = zstd.NewWriter(nil,
				zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
				zstd.WithWindowSize(1<<18), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
			if err != nil {
				return nil, err
			}
		}
		z.buf = z.zstdOut.EncodeAll(page, z.buf[:0])
	case Snappy:
		z.buf = s2.EncodeSnappy(z.buf[:cap(z.buf)], page)
	case Gzip:
		if z.gzipOut == nil {
			z.gzipOut = gzip.NewWriter(nil)
		}
		w := bytes.NewBuffer(z.buf[:0])
		z.gzipOut.Reset(w)
		_, err = z.gzipOut.Write(page)
		err = errors.Join(err, z.gzipOut.Close())
		z.buf = w.Bytes()
	default:
		return page, nil
	}
	return z.buf, err
}

// compressNumbers is compress for a page of PLAIN numbers. Where a sample of it is as small
// with only ZSTD's Huffman coding, it gets no more, in a third of the time.
func (z *compressor) compressNumbers(codec Codec, page []byte) ([]byte, error) {
	const sampleSize = 6 << 10
	if codec == Zstd && len(page) >= 6*sampleSize {
		sample := page[len(page)-sampleSize:]
		searched, err := z.compress(codec, sample)
		if err != nil {
			return nil, err
		}
		if size := len(searched); len(z.huffman.Append(z.buf[:0], sample)) <= size+size/32 {
			z.buf = z.huffman.Append(z.buf[:0], page)
			return z.buf, nil
		}
	}
	return z.compress(codec, page)
}

func (z *compressor) decompress(codec Codec, page []byte) (out []byte, err error) {
	switch codec {
	case Zstd:
		if z.zstdIn == nil {
			if z.zstdIn, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return nil, err
			}
		}
		z.buf, err = z.zstdIn.DecodeAll(page, z.buf[:0])
	case Snappy:
		z.buf, err = s2.Decode(z.buf[:cap(z.buf)], page)
	default:
		err = fmt.Errorf("pages in codec %q cannot be read", codec)
	}
	return z.buf, err
}
