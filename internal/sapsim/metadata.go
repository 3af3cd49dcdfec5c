package sapsim

import (
	"fmt"
	"slices"
)

const (
	nameLength    = 30
	generatedDate = "20260101"
	generatedTime = "000000"
)

// flatInterface answers RFC_GET_FUNCTION_INTERFACE.
func flatInterface(_ string, f function) *reply {
	return success().
		scalar("REMOTE_BASXML_SUPPORTED", toChars("", 1)).
		scalar("REMOTE_CALL", toChars("R", 1)).
		scalar("UPDATE_TASK", toChars("", 1)).
		flatTable("PARAMS", parameterRows(f, nil, func(p parameter) int { return p.length })...).
		flatTable("RESUMABLE_EXCEPTIONS")
}

// deepInterface answers RFC_METADATA_GET, which also describes table types.
func deepInterface(name string, f function) *reply {
	var described []*lineType
	var types [][]byte
	for _, p := range slices.Concat(f.inputs, f.outputs) {
		if p.line != nil && !slices.Contains(described, p.line) {
			described = append(described, p.line)
			types = append(types, typeRows(p.line)...)
		}
	}
	funcname := toChars(name, nameLength)
	return success().
		flatTable("FUNCTIONNAMES", slices.Concat(funcname, toChars(" "+generatedDate+generatedTime, 0))).
		flatTable("PARAMETERS", parameterRows(f, funcname, parameter.size)...).
		flatTable("DATATYPESCONT", types...)
}

// size is the parameter's length in bytes.
func (p parameter) size() int {
	if p.kind == kindChar {
		return 2 * p.length
	}
	return p.length
}

func parameterRows(f function, prefix []byte, length func(parameter) int) [][]byte {
	var rows [][]byte
	for i, p := range slices.Concat(f.inputs, f.outputs) {
		class, optional, table := "I", "X", ""
		if i >= len(f.inputs) {
			class, optional = "E", ""
		}
		if p.line != nil {
			table = p.line.table
		}
		rows = append(rows, slices.Concat(prefix,
			toChars(class, 1), toChars(p.name, nameLength), toChars(table, nameLength), toChars("", nameLength),
			toChars(string(p.kind), 1), toInt4(i+1), toInt4(0), toInt4(length(p)), toInt4(0),
			toChars("", 21), toChars("", 79), toChars(optional, 1)))
	}
	return rows
}

// typeRows describes a table type in one row, and its line in one for each field.
func typeRows(line *lineType) [][]byte {
	total := 0
	for _, f := range line.fields {
		total += f.size()
	}
	// Lengths and offsets come in pairs: without Unicode, and with it.
	pair := func(n int) []byte { return toChars(fmt.Sprintf("%06d%06d", n, n), 0) }
	row := func(owner, component, fieldType, dataType string, f parameter, offset int) []byte {
		return slices.Concat(
			toChars(owner, nameLength), toChars(f.name, nameLength), toChars(component, 1),
			toChars(fieldType, nameLength), toChars(dataType, 4), pair(total), toChars("", 60),
			toChars("000000"+string(f.kind), 0), pair(offset), pair(f.size()), toChars(generatedDate+generatedTime, 0))
	}
	rows := [][]byte{row(line.table, "S", line.name, "STRU", parameter{kind: 'v', length: total}, 0)}
	dataTypes := map[byte]string{kindChar: "CHAR", kindInt2: "INT2", kindString: "STRG"}
	offset := 0
	for _, f := range line.fields {
		rows = append(rows, row(line.name, "E", "", dataTypes[f.kind], f, offset))
		offset += f.size()
	}
	return rows
}
