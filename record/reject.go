package record

import "encoding/binary"

// Reject is a cell that could not be converted without loss.
type Reject struct {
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

func appendReject(dst []byte, column string, raw []byte) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(column))), column...)
	return append(binary.AppendUvarint(dst, uint64(len(raw))), raw...)
}
