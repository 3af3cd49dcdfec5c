package sapsim

import (
	"fmt"
	"slices"
)

// The one-letter ABAP types of parameters and columns.
const (
	kindChar       = 'C'
	kindNumc       = 'N'
	kindDate       = 'D'
	kindTime       = 'T'
	kindPacked     = 'P'
	kindInt1       = 'b'
	kindInt2       = 's'
	kindInt4       = 'I'
	kindInt8       = '8'
	kindFloat      = 'F'
	kindDecfloat16 = 'a'
	kindDecfloat34 = 'e'
	kindRaw        = 'X'
	kindRawString  = 'y'
	kindString     = 'g'
	kindUTCLong    = 'p'
	kindStructure  = 'u'
	kindTable      = 'h'
)

// Direction is the section of a function's interface that holds a parameter.
type Direction byte

// The directions, as the function sees them. Tables travel both ways.
const (
	Import Direction = 'I'
	Export Direction = 'E'
	Tables Direction = 'T'
)

// Parameter is a function's parameter, or a field of one.
type Parameter struct {
	Name      string
	Direction Direction
	// Kind is the one-letter ABAP type: 'u' for a structure, 'h' for a table.
	Kind byte
	// Length counts the characters of a character type, and otherwise bytes.
	Length, Decimals int
	// Fields are those of a structure, or of a table's line.
	Fields []Parameter

	// lineType names the structure or the line. Only a deep table has a tableType.
	lineType, tableType string
}

// Arguments are the inputs or the outputs of a call, spelt as ABAP stores them:
// 20260314, -7.25, 0A00. A structure's field is the scalar PARAMETER-FIELD.
type Arguments struct {
	Scalars map[string]string
	Tables  map[string][]map[string]string
}

// values holds scalars, or the fields of a row, by name.
type values = map[string]string

// function is a function module. An error from run is an [Exception], or cuts
// the connection; the engine's own errors are outputs.
type function struct {
	parameters []Parameter
	run        func(*session, Arguments) (Arguments, error)
}

func scalar(name string, kind byte, length int) Parameter {
	return Parameter{Name: name, Kind: kind, Length: length}
}

func charParam(name string, length int) Parameter { return scalar(name, kindChar, length) }

func stringParam(name string) Parameter { return scalar(name, kindString, 8) }

func int4Param(name string) Parameter { return scalar(name, kindInt4, 4) }

func structure(name, lineType string, fields ...Parameter) Parameter {
	return Parameter{Name: name, Kind: kindStructure, Fields: fields, lineType: lineType}
}

// tableOf returns a table of a structure's lines, which is flat if it has no tableType.
func tableOf(tableType string, line Parameter) Parameter {
	line.Kind, line.Length, line.tableType = kindTable, 8, tableType
	return line
}

func (p Parameter) named(name string) Parameter {
	p.Name = name
	return p
}

func (d Direction) of(parameters ...Parameter) []Parameter {
	for i := range parameters {
		parameters[i].Direction = d
	}
	return parameters
}

func functionModules() map[string]function {
	messages := tableOf("DHAPE_T_GRAPH_MSG", structure("ET_MSG", "DHAPE_GRAPH_MSG", charParam("TYPE", 1), stringParam("TEXT")))
	ports := tableOf("DHAPE_T_GRAPH_PORT", structure("ET_PORT", "DHAPE_PORT",
		charParam("MANDT", 3), charParam("GRAPH_UUID", 32), scalar("PORT_NUMBER", kindInt2, 2),
		charParam("DIRECTION", 1), charParam("PORT_STATUS", 1), stringParam("PORT_DATA")))
	pairs := tableOf("DHBAS_T_NAME_VALUE_STRING",
		structure("IT_PARAMETERS", "DHBAS_NAME_VALUE_STRING", stringParam("NAME"), stringParam("VALUE")))
	browser := slices.Concat(
		Import.of(stringParam("IV_PATH"), pairs),
		Export.of(stringParam("EV_RESULT_JSON"), int4Param("EV_HTTP_STATUS"), stringParam("EV_STATUS")))
	authority := []Parameter{charParam("USER", 12), charParam("OBJECT", 10)}
	for n := 1; n <= authorityFields; n++ {
		authority = append(authority, charParam(fmt.Sprint("FIELD", n), 10), charParam(fmt.Sprint("VALUE", n), 40))
	}
	return map[string]function{
		"DHAPE_GRAPH_VERSION": {slices.Concat(
			Import.of(charParam("IV_VERSION", 30)),
			Export.of(charParam("EV_VERSION", 30), stringParam("EV_CAPABILITIES"), messages),
		), (*session).graphVersion},
		"DHAPE_GRAPH_MANAGER": {slices.Concat(
			Import.of(charParam("IV_MODE", 1), charParam("IV_APPID", 128), charParam("IV_GRAPH_UUID", 32), stringParam("IV_GRAPH")),
			Export.of(charParam("EV_GRAPH_UUID", 32), messages),
		), (*session).graphManager},
		"DHAPE_GRAPH_ROUNDTRIP": {slices.Concat(
			Import.of(charParam("IV_GRAPH_UUID", 32), ports.named("IT_PORT"), messages.named("IT_MSG")),
			Export.of(ports, messages, stringParam("EV_RECONNECT_JSON"), stringParam("EV_RUCKSACK_MD")),
		), (*session).graphRoundtrip},
		"DHAMB_SERVICE_DSET_BROWSE":     {browser, (*session).datasetBrowse},
		"DHAMB_SERVICE_DSET_DEFINITION": {browser, (*session).datasetDefinition},
		"DHAMB_SERVICE_DSET_PREVIEW":    {browser, (*session).datasetPreview},
		"AUTHORITY_CHECK":               {Import.of(authority...), (*session).authorityCheck},
		"RFC_SYSTEM_INFO":               {systemInfoInterface(), (*session).systemInfo},
		"RFC_READ_TABLE":                readTableFunction("RFC_READ_TABLE"),
		"Z_READ_TABLE":                  readTableFunction("Z_READ_TABLE"),
		"/SAPDS/RFC_READ_TABLE2":        variantFunction("/SAPDS/RFC_READ_TABLE2"),
		"/BODS/RFC_READ_TABLE2":         variantFunction("/BODS/RFC_READ_TABLE2"),
		"DDIF_FIELDINFO_GET":            {fieldInfoInterface(), (*session).fieldInfo},
		"BDL_GET_CENTRAL_TIMESTAMP":     {centralTimestampInterface(), (*session).centralTimestamp},
		"RFC_GET_FUNCTION_INTERFACE":    {functionInterfaceInterface(), (*session).functionInterface},
		"Z_ECHO":                        {echoInterface(), (*session).echo},
	}
}
