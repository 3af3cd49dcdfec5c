package sapsim

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// size is the length in bytes of a scalar or a structure.
func (p Parameter) size() int {
	switch {
	case p.isCharacters():
		return 2 * p.Length
	case p.Kind == kindStructure:
		return p.lineSize()
	}
	return p.Length
}

func (p Parameter) isCharacters() bool {
	return p.Kind == kindChar || p.Kind == kindNumc || p.Kind == kindDate || p.Kind == kindTime
}

func (p Parameter) lineSize() (total int) {
	for _, f := range p.Fields {
		total += f.size()
	}
	return total
}

func (f function) decode(r request) Arguments {
	in := Arguments{Scalars: values{}, Tables: r.deep}
	for _, p := range f.parameters {
		switch p.Kind {
		case kindTable:
			for _, line := range r.flat[p.Name] {
				row := values{}
				p.decodeLine(row, "", line)
				in.Tables[p.Name] = append(in.Tables[p.Name], row)
			}
		case kindStructure:
			p.decodeLine(in.Scalars, p.Name+"-", r.scalars[p.Name])
		default:
			in.Scalars[p.Name] = p.decodeScalar(r.scalars[p.Name])
		}
	}
	return in
}

func (p Parameter) decodeLine(into values, prefix string, line []byte) {
	for _, f := range p.Fields {
		n := min(f.size(), len(line))
		into[prefix+f.Name], line = f.decodeScalar(line[:n]), line[n:]
	}
}

// decodeScalar reads the types that the functions here import.
func (p Parameter) decodeScalar(b []byte) string {
	switch {
	case p.Kind == kindString:
		return strings.TrimSuffix(string(b), "\x00")
	case p.Kind == kindInt4 && len(b) == 4:
		return strconv.Itoa(int(int32(binary.LittleEndian.Uint32(b))))
	}
	return fromChars(b)
}

func (f function) encode(out Arguments, switches Switches) *reply {
	r := success()
	for i, p := range f.parameters {
		switch {
		case p.Direction == Import:
		case p.Direction == Tables:
			var lines [][]byte
			for _, row := range out.Tables[p.Name] {
				lines = append(lines, p.encodeLine(row, ""))
			}
			r.flatTable(p.Name, lines...)
		case p.Kind == kindTable && switches.NumberedTables:
			r.numberedTable(i)
		case p.Kind == kindTable:
			r.deepTable(p, out.Tables[p.Name])
		case p.Kind == kindStructure:
			r.scalar(p.Name, p.encodeLine(out.Scalars, p.Name+"-"))
		default:
			r.scalar(p.Name, p.encodeScalar(out.Scalars[p.Name]))
		}
	}
	return r
}

func (p Parameter) encodeLine(from values, prefix string) (line []byte) {
	for _, f := range p.Fields {
		line = append(line, f.encodeScalar(from[prefix+f.Name])...)
	}
	return line
}

// encodeScalar gives an output that was not set its initial value.
func (p Parameter) encodeScalar(text string) []byte {
	switch p.Kind {
	case kindString:
		return append([]byte(text), 0)
	case kindInt1, kindInt2, kindInt4, kindInt8:
		n, _ := strconv.ParseInt(text, 10, 64)
		return binary.LittleEndian.AppendUint64(nil, uint64(n))[:p.Length]
	case kindFloat:
		f, _ := strconv.ParseFloat(text, 64)
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))
	case kindRaw, kindRawString:
		b, _ := hex.DecodeString(text)
		return b
	case kindPacked:
		digits, negative := strings.CutPrefix(strings.Replace(text, ".", "", 1), "-")
		sign := "C"
		if negative {
			sign = "D"
		}
		b, _ := hex.DecodeString(fmt.Sprintf("%0*s", 2*p.Length, digits+sign))
		return b
	}
	return toChars(text, p.Length)[:p.size()]
}
