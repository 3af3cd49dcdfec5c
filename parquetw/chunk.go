package parquetw

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/spile-agent/spile/record"
)

// chunk is one column of a row group.
type chunk struct {
	data     []byte // the pages, with their headers
	dictSize int    // bytes of data that the dictionary page takes
	rawSize  int    // size of data with no compression
	nulls    int
	min, max []byte // nil when there are no bounds
}

// coder encodes and decodes chunks for one goroutine, and keeps its memory.
type coder struct {
	compressor
	gatherer      record.Gatherer
	packer        record.Packer
	joined, group record.Vector
	lexiconAt     int32 // where joined holds the lexicon's values, or -1

	pages         []byte
	header        format.PageHeader
	headerBytes   thrift.BytesReader
	headerIn      *thrift.Decoder
	page, encoded []byte
	levels        []byte
	indices       []int32
	counting      []int32 // 0, 1, 2, …
}

func newCoder() *coder {
	c, protocol := &coder{}, new(thrift.CompactProtocol)
	c.headerBytes = protocol.NewReaderFromBytes(nil)
	c.headerIn = thrift.NewDecoder(c.headerBytes)
	return c
}

func (c *coder) upTo(n int) []int32 {
	for len(c.counting) < n {
		c.counting = append(c.counting, int32(len(c.counting)))
	}
	return c.counting[:n]
}

// encode makes a chunk of some rows of a column.
func (c *coder) encode(whole *record.Vector, rows record.Picks, t record.Type, codec Codec) (chunk, error) {
	c.pages = c.pages[:0]
	v := &c.group
	values, nulls := c.gatherer.Look(v, whole, rows)
	present := v.Index
	if nulls {
		present = c.splitNulls(v.Index)
	}
	out := chunk{nulls: len(v.Index) - len(present)}

	encoding := format.Plain
	// Readers know no dictionary of booleans.
	if n := v.Values(); n > 0 && n <= len(present)/2 && t.Kind != record.Boolean {
		encoding = format.RLEDictionary
		c.page = appendPlain(c.page[:0], v, t, c.upTo(n))
		out.min, out.max = bounds(v, t, c.upTo(n))
		if err := c.writePage(&out, pageHeader{dictionary: true, values: n}, t, codec); err != nil {
			return chunk{}, err
		}
		out.dictSize = len(c.pages)
	}

	var err error
	if !nulls {
		c.encoded = append(binary.AppendUvarint(c.encoded[:0], uint64(len(v.Index))<<1), 1) // one run of level 1
	} else if c.encoded, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(c.encoded, c.levels); err != nil {
		return chunk{}, err
	}
	c.page = append(binary.LittleEndian.AppendUint32(c.page[:0], uint32(len(c.encoded))), c.encoded...)
	if encoding == format.Plain {
		c.page = appendPlain(c.page, values, t, present)
		out.min, out.max = bounds(values, t, present)
	} else if err := c.appendIndices(present, bits.Len(uint(v.Values()-1))); err != nil {
		return chunk{}, err
	}
	err = c.writePage(&out, pageHeader{values: len(v.Index), nulls: out.nulls, encoding: encoding}, t, codec)
	out.data = bytes.Clone(c.pages)
	return out, err
}

// appendIndices adds places in a dictionary to the page. Where a sample shows
// that they are not nearly all runs, they are packed as one: that is faster, and compresses as well.
func (c *coder) appendIndices(indices []int32, width int) (err error) {
	const group, stride = 8, 64
	c.page = append(c.page, byte(width))
	runs, whole := 0, len(indices)/group*group
	for at := 0; at < whole; at += stride {
		if slices.Equal(indices[at:at+group-1], indices[at+1:at+group]) {
			runs++
		}
	}
	if runs*stride < whole*7/8 {
		c.page = record.AppendBits(binary.AppendUvarint(c.page, uint64(whole/group)<<1|1), indices[:whole], width)
		indices = indices[whole:]
	}
	c.encoded, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(c.encoded, indices)
	c.page = append(c.page, c.encoded...)
	return err
}

// splitNulls sets the definition levels and returns the indices that are not null.
func (c *coder) splitNulls(index []int32) []int32 {
	c.levels = slices.Grow(c.levels[:0], len(index))[:len(index)]
	c.indices = slices.Grow(c.indices[:0], len(index))[:len(index)]
	levels, present, n := c.levels, c.indices, 0
	for i, x := range index {
		level := int(x>>31) + 1
		levels[i], present[n] = byte(level), x
		n += level
	}
	return present[:n]
}

func (c *coder) writePage(out *chunk, h pageHeader, t record.Type, codec Codec) error {
	compress := c.compress
	if h.encoding == format.Plain && !t.InBlobs() {
		compress = c.compressNumbers
	}
	body, err := compress(codec, c.page)
	start := len(c.pages)
	c.pages = h.appendTo(c.pages, len(c.page), len(body))
	out.rawSize += len(c.pages) - start + len(c.page)
	c.pages = append(c.pages, body...)
	return err
}

// readPage sets c.header and returns the content of the one page in data.
func (c *coder) readPage(data []byte, codec Codec) ([]byte, error) {
	c.header = format.PageHeader{}
	c.headerBytes.ResetBytes(data)
	if err := c.headerIn.Decode(&c.header); err != nil {
		return nil, err
	}
	return c.decompress(codec, data[c.headerBytes.BytesRead():])
}

// decode appends the rows of a chunk to v.
func (c *coder) decode(v *record.Vector, ch *chunk, t record.Type, rows int, codec Codec) error {
	if ch.nulls == rows {
		v.AppendNulls(rows)
		return nil
	}
	base := int32(v.Values())
	if ch.dictSize > 0 {
		page, err := c.readPage(ch.data[:ch.dictSize], codec)
		if err != nil {
			return err
		}
		if err := readPlain(v, t, page, int(c.header.DictionaryPageHeader.V.NumValues)); err != nil {
			return err
		}
	}
	page, err := c.readPage(ch.data[ch.dictSize:], codec)
	if err != nil {
		return err
	}
	levelsEnd := 4 + binary.LittleEndian.Uint32(page)
	present := c.upTo(rows - ch.nulls)
	if ch.dictSize > 0 {
		c.indices, err = new(rle.DictionaryEncoding).DecodeInt32(c.indices, page[levelsEnd:])
		present = c.indices
	} else {
		err = readPlain(v, t, page[levelsEnd:], len(present))
	}
	if err != nil || len(present) != rows-ch.nulls {
		return errors.Join(errPage, err)
	}

	out := v.Grow(rows)
	if ch.nulls == 0 && base == 0 {
		copy(out, present)
		return nil
	}
	if ch.nulls == 0 {
		for i, x := range present[:len(out)] {
			out[i] = base + x
		}
		return nil
	}
	if c.levels, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(c.levels, page[4:levelsEnd]); err != nil {
		return err
	}
	next, last := 0, len(present)-1
	for i, level := range c.levels[:rows] {
		out[i] = (base + present[min(next, last)]) | (int32(level) - 1)
		next += int(level)
	}
	return nil
}
