package record

import (
	"encoding/binary"
	"strings"
)

// Reject is a cell that could not be converted without loss.
type Reject struct {
	// Column is as the source names it.
	Column string
	Raw    string
}

// RejectsColumn is the hidden column that holds each row's rejects, so that
// they are sorted, replaced and deleted with it. A value is column names and
// raw cells in turn, each behind its length as a uvarint.
func RejectsColumn() Column {
	return Column{ID: 0, Name: "rejects", Type: Type{Kind: Binary}, Hidden: true}
}

// Rejects returns the cells of a row that could not be converted.
func (b *Batch) Rejects(row int) []Reject {
	v := &b.Vectors[len(b.Vectors)-1]
	if v.Index[row] == Null {
		return nil
	}
	data := v.Blobs.At(int(v.Index[row]))
	next := func() string {
		n, at := binary.Uvarint(data)
		s := data[at:][:n]
		data = data[at+len(s):]
		return string(s)
	}
	var rejects []Reject
	for len(data) > 0 {
		rejects = append(rejects, Reject{Column: next(), Raw: next()})
	}
	return rejects
}

// Rejection returns a cell as the source sent it, if it could not be converted.
func (b *Batch) Rejection(row, column int) (string, bool) {
	for _, r := range b.Rejects(row) {
		if strings.EqualFold(r.Column, b.Schema.Columns[column].Origin()) {
			return r.Raw, true
		}
	}
	return "", false
}

// KeepRejects forgets the rejects of the columns that keep refuses.
func (b *Batch) KeepRejects(keep func(column string) bool) {
	kept := Vector{}
	kept.AppendNulls(b.Len())
	for row := range b.Len() {
		var list []byte
		b.Rejected[row] = 0
		for _, r := range b.Rejects(row) {
			if keep(r.Column) {
				list = appendReject(list, r.Column, []byte(r.Raw))
				b.Rejected[row]++
			}
		}
		if list != nil {
			kept.Index[row] = int32(kept.Values())
			kept.Blobs.Add(list)
		}
	}
	b.Vectors[len(b.Vectors)-1] = kept
}

func appendReject(dst []byte, column string, raw []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(column))), column...)
	return append(binary.AppendUvarint(dst, uint64(len(raw))), raw...)
}
