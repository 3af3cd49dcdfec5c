package kv

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/record"
)

// The places of the piece layout in doc.go.
const (
	atBodyCRC    = 4
	atHeadSize   = 8
	atSchema     = 12
	atRows       = 16
	atPrefixSize = 36
	atKeySize    = 38
	atOp         = 40
	atRejects    = 41
	atPrefix     = 42

	variousSizes = 0xFFFF
)

var le = binary.LittleEndian

// piece is a view of stored rows. Its head has been checked, so that keys can
// be looked up without reading the body.
type piece struct {
	data                        []byte
	rows, keySize               int
	prefix, ops, rejected, ends []byte
	keys, body                  []byte
}

// appendHead lays out, in an empty slice, the head of a piece of the given rows.
func appendHead(out []byte, heads *record.Heads, rows []int32, schema uint32, last record.Sequence) []byte {
	first := heads.Keys.At(int(rows[0]))
	prefix := record.CommonPrefix(first, heads.Keys.At(int(rows[len(rows)-1])))
	keySize, op, anyRejects := len(first)-len(prefix), heads.Ops[rows[0]], byte(0)
	for _, r := range rows {
		if len(heads.Keys.At(int(r)))-len(prefix) != keySize {
			keySize = variousSizes
		}
		if heads.Ops[r] != op {
			op = 0
		}
		if heads.Rejected[r] > 0 {
			anyRejects = 1
		}
	}

	out = append(out, make([]byte, atSchema)...)
	out = le.AppendUint32(le.AppendUint32(out, schema), uint32(len(rows)))
	out = le.AppendUint64(le.AppendUint64(out, last.Epoch), last.Counter)
	out = le.AppendUint16(le.AppendUint16(out, uint16(len(prefix))), uint16(keySize))
	out = append(append(out, byte(op), anyRejects), prefix...)
	for i := 0; op == 0 && i < len(rows); i++ {
		out = append(out, byte(heads.Ops[rows[i]]))
	}
	for i := 0; anyRejects == 1 && i < len(rows); i++ {
		out = le.AppendUint16(out, heads.Rejected[rows[i]])
	}
	for i, end := 0, 0; keySize == variousSizes && i < len(rows); i++ {
		end += len(heads.Keys.At(int(rows[i]))) - len(prefix)
		out = le.AppendUint32(out, uint32(end))
	}
	for _, r := range rows {
		out = record.AppendShort(out, heads.Keys.At(int(r))[len(prefix):])
	}
	le.PutUint32(out[atHeadSize:], uint32(len(out)))
	return out
}

// sealPiece sets the checksums of a head and the body behind it.
func sealPiece(data []byte) []byte {
	headSize := le.Uint32(data[atHeadSize:])
	le.PutUint32(data[atBodyCRC:], crc32.Checksum(data[headSize:], castagnoli))
	le.PutUint32(data, crc32.Checksum(data[atBodyCRC:headSize], castagnoli))
	return data
}

func parsePiece(data []byte) (*piece, error) {
	if len(data) < atPrefix {
		return nil, errChecksum
	}
	headSize := int(le.Uint32(data[atHeadSize:]))
	if headSize < atPrefix || headSize > len(data) {
		return nil, errChecksum
	}
	willRead(data[:headSize])
	if le.Uint32(data) != crc32.Checksum(data[atBodyCRC:headSize], castagnoli) {
		return nil, errChecksum
	}
	p := &piece{data: data, rows: int(le.Uint32(data[atRows:])), keySize: int(le.Uint16(data[atKeySize:])), body: data[headSize:]}
	p.keys = data[atPrefix:headSize]
	take := func(size int, present bool) (part []byte) {
		if present {
			part, p.keys = p.keys[:size], p.keys[size:]
		}
		return part
	}
	p.prefix = take(int(le.Uint16(data[atPrefixSize:])), true)
	p.ops = take(p.rows, data[atOp] == 0)
	p.rejected = take(2*p.rows, data[atRejects] == 1)
	p.ends = take(4*p.rows, p.keySize == variousSizes)
	return p, nil
}

func (p *piece) schema() uint32 { return le.Uint32(p.data[atSchema:]) }

// suffix returns a row's key after the prefix.
func (p *piece) suffix(row int) []byte {
	switch {
	case p.ends == nil:
		return p.keys[row*p.keySize:][:p.keySize]
	case row == 0:
		return p.keys[:le.Uint32(p.ends)]
	}
	return p.keys[le.Uint32(p.ends[4*row-4:]):le.Uint32(p.ends[4*row:])]
}

// higher returns the piece's last key, or the given one if that is higher.
func (p *piece) higher(key []byte) []byte {
	return slices.MaxFunc([][]byte{key, slices.Concat(p.prefix, p.suffix(p.rows-1))}, bytes.Compare)
}

func (p *piece) op(row int) record.Op {
	if p.ops == nil {
		return record.Op(p.data[atOp])
	}
	return record.Op(p.ops[row])
}

func (p *piece) rejects(row int) uint16 {
	if p.rejected == nil {
		return 0
	}
	return le.Uint16(p.rejected[2*row:])
}

// search returns the first row whose key is not below key, and whether it is key.
func (p *piece) search(key []byte) (row int, found bool) {
	suffix, shares := bytes.CutPrefix(key, p.prefix)
	switch {
	case shares:
		return sort.Find(p.rows, func(i int) int { return bytes.Compare(suffix, p.suffix(i)) })
	case bytes.Compare(key, p.prefix) < 0:
		return 0, false
	}
	return p.rows, false
}

func (p *piece) appendHeads(h *record.Heads) {
	h.Keys.Grow(p.rows, p.rows*len(p.prefix)+len(p.keys))
	data, offsets, ops, rejected := h.Keys.Data, h.Keys.Offsets, h.Ops, h.Rejected
	for row := range p.rows {
		data = record.AppendShort(record.AppendShort(data, p.prefix), p.suffix(row))
		offsets, ops, rejected = append(offsets, uint32(len(data))), append(ops, p.op(row)), append(rejected, p.rejects(row))
	}
	*h = record.Heads{Keys: record.Blobs{Offsets: offsets, Data: data}, Ops: ops, Rejected: rejected}
}

// schemas finds a schema by its version.
type schemas func(version uint32) (*record.Schema, error)

func (p *piece) checkBody() error {
	willRead(p.body)
	if le.Uint32(p.data[atBodyCRC:]) != crc32.Checksum(p.body, castagnoli) {
		return errChecksum
	}
	return nil
}

// rowGroup checks the body and returns it.
func (p *piece) rowGroup(find schemas) (*parquetw.RowGroup, error) {
	if err := p.checkBody(); err != nil {
		return nil, err
	}
	schema, err := find(p.schema())
	if err != nil {
		return nil, err
	}
	return parquetw.ParseRowGroup(p.body, schema.Stored(), p.rows)
}
