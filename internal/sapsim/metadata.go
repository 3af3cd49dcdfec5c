package sapsim

import (
	"cmp"
	"fmt"
	"slices"
)

const (
	nameLength    = 30
	generatedDate = "20260101"
	generatedTime = "000000"
)

// flatInterface answers RFC_GET_FUNCTION_INTERFACE.
func flatInterface(f function) *reply {
	return success().
		scalar("REMOTE_BASXML_SUPPORTED", toChars("", 1)).
		scalar("REMOTE_CALL", toChars("R", 1)).
		scalar("UPDATE_TASK", toChars("", 1)).
		flatTable("PARAMS", parameterRows(f, nil, func(p Parameter) int { return p.Length })...).
		flatTable("RESUMABLE_EXCEPTIONS")
}

// functionInterfaceInterface describes RFC_GET_FUNCTION_INTERFACE itself, so that
// it can be called as any other function is.
func functionInterfaceInterface() []Parameter {
	return slices.Concat(
		Import.of(charParam("FUNCNAME", nameLength)),
		Export.of(charParam("REMOTE_BASXML_SUPPORTED", 1), charParam("REMOTE_CALL", 1), charParam("UPDATE_TASK", 1)),
		Tables.of(tableOf("", structure("PARAMS", "RFC_FUNINT",
			charParam("PARAMCLASS", 1), charParam("PARAMETER", nameLength), charParam("TABNAME", nameLength),
			charParam("FIELDNAME", nameLength), charParam("EXID", 1), int4Param("POSITION"), int4Param("OFFSET"),
			int4Param("INTLENGTH"), int4Param("DECIMALS"), charParam("DEFAULT", 21), charParam("PARAMTEXT", 79), charParam("OPTIONAL", 1)))))
}

// functionInterface is flatInterface for a [Session].
func (c *session) functionInterface(in Arguments) (Arguments, error) {
	f, err := c.describe(in.Scalars["FUNCNAME"])
	var rows []values
	for _, p := range f.parameters {
		rows = append(rows, values{"PARAMCLASS": string(p.Direction), "PARAMETER": p.Name, "EXID": string(p.Kind)})
	}
	return Arguments{Tables: map[string][]values{"PARAMS": rows}}, err
}

// deepInterface answers RFC_METADATA_GET, which also describes table types.
func deepInterface(name string, f function) *reply {
	described := map[string]bool{"": true}
	var types [][]byte
	for _, p := range f.parameters {
		if !described[p.lineType] {
			described[p.lineType] = true
			types = append(types, typeRows(p)...)
		}
	}
	funcname := toChars(name, nameLength)
	return success().
		flatTable("FUNCTIONNAMES", slices.Concat(funcname, toChars(" "+generatedDate+generatedTime, 0))).
		flatTable("PARAMETERS", parameterRows(f, funcname, Parameter.size)...).
		flatTable("DATATYPESCONT", types...)
}

// structureDefinition answers RFC_GET_STRUCTURE_DEFINITION, which knows the
// flat structures only.
func (s *Server) structureDefinition(name string) (*reply, error) {
	for _, f := range s.functions {
		for _, p := range f.parameters {
			if p.Fields == nil || p.lineType != name || p.tableType != "" {
				continue
			}
			var rows [][]byte
			offset := 0
			for i, field := range p.Fields {
				rows = append(rows, slices.Concat(toChars(name, nameLength), toChars(field.Name, nameLength),
					toInt4(i+1), toInt4(offset), toInt4(field.size()), toInt4(field.Decimals), toChars(string(field.Kind), 1)))
				offset += field.size()
			}
			return success().scalar("TABLENGTH", toInt4(offset)).flatTable("FIELDS", rows...), nil
		}
	}
	return nil, Exception("TABLE_NOT_ACTIVE")
}

func parameterRows(f function, prefix []byte, length func(Parameter) int) [][]byte {
	var rows [][]byte
	for i, p := range f.parameters {
		if p.Direction == Tables {
			p.Kind = kindStructure // it is declared by its line
		}
		rows = append(rows, slices.Concat(prefix,
			toChars(string(p.Direction), 1), toChars(p.Name, nameLength), toChars(cmp.Or(p.tableType, p.lineType), nameLength),
			toChars("", nameLength), toChars(string(p.Kind), 1), toInt4(i+1), toInt4(0), toInt4(length(p)), toInt4(p.Decimals),
			toChars("", 21), toChars("", 79), toChars(flag(p.Direction != Export), 1)))
	}
	return rows
}

// typeRows describes a table type in one row, and a line in one for each field.
func typeRows(p Parameter) (rows [][]byte) {
	// Lengths and offsets come in pairs: without Unicode, and with it.
	pair := func(n int) []byte { return toChars(padded(n)+padded(n), 0) }
	row := func(owner, component, fieldType, dataType string, f Parameter, offset int) []byte {
		return slices.Concat(
			toChars(owner, nameLength), toChars(f.Name, nameLength), toChars(component, 1),
			toChars(fieldType, nameLength), toChars(dataType, 4), pair(p.lineSize()), toChars("", 60),
			toChars(fmt.Sprintf("%06d%c", f.Decimals, f.Kind), 0), pair(offset), pair(f.size()), toChars(generatedDate+generatedTime, 0))
	}
	if p.tableType != "" {
		rows = append(rows, row(p.tableType, "S", p.lineType, "STRU", scalar("", 'v', p.lineSize()), 0))
	}
	dataTypes := map[byte]string{
		kindChar: "CHAR", kindNumc: "NUMC", kindDate: "DATS", kindTime: "TIMS", kindPacked: "DEC", kindFloat: "FLTP",
		kindInt1: "INT1", kindInt2: "INT2", kindInt4: "INT4", kindInt8: "INT8", kindRaw: "RAW", kindString: "STRG",
	}
	offset := 0
	for _, f := range p.Fields {
		rows = append(rows, row(p.lineType, "E", "", dataTypes[f.Kind], f, offset))
		offset += f.size()
	}
	return rows
}
