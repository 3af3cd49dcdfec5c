package sapsim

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
	kindTable      = 'h'
)

// function is a function module of the engine. An error from run cuts the
// connection; the engine's own errors are outputs.
type function struct {
	inputs, outputs []parameter
	run             func(*session, request) (outputs, error)
}

type outputs struct {
	scalars values
	tables  map[string][]values
}

// parameter is a function's parameter or a field of a table's line.
type parameter struct {
	name   string
	kind   byte
	length int // characters for kindChar, otherwise bytes
	line   *lineType
}

type lineType struct {
	table, name string
	fields      []parameter
}

func engineFunctions() map[string]function {
	char := func(name string, length int) parameter { return parameter{name, kindChar, length, nil} }
	text := func(name string) parameter { return parameter{name, kindString, 8, nil} }
	table := func(name string, line *lineType) parameter { return parameter{name, kindTable, 8, line} }

	messages := &lineType{"DHAPE_T_GRAPH_MSG", "DHAPE_GRAPH_MSG", []parameter{char("TYPE", 1), text("TEXT")}}
	pairs := &lineType{"DHBAS_T_NAME_VALUE_STRING", "DHBAS_NAME_VALUE_STRING", []parameter{text("NAME"), text("VALUE")}}
	ports := &lineType{"DHAPE_T_GRAPH_PORT", "DHAPE_PORT", []parameter{
		char("MANDT", 3), char("GRAPH_UUID", 32), {"PORT_NUMBER", kindInt2, 2, nil},
		char("DIRECTION", 1), char("PORT_STATUS", 1), text("PORT_DATA"),
	}}
	return map[string]function{
		"DHAPE_GRAPH_VERSION": {
			inputs:  []parameter{char("IV_VERSION", 30)},
			outputs: []parameter{char("EV_VERSION", 30), text("EV_CAPABILITIES"), table("ET_MSG", messages)},
			run:     (*session).graphVersion,
		},
		"DHAPE_GRAPH_MANAGER": {
			inputs:  []parameter{char("IV_MODE", 1), char("IV_APPID", 128), char("IV_GRAPH_UUID", 32), text("IV_GRAPH")},
			outputs: []parameter{char("EV_GRAPH_UUID", 32), table("ET_MSG", messages)},
			run:     (*session).graphManager,
		},
		"DHAPE_GRAPH_ROUNDTRIP": {
			inputs:  []parameter{char("IV_GRAPH_UUID", 32), table("IT_PORT", ports), table("IT_MSG", messages)},
			outputs: []parameter{table("ET_PORT", ports), table("ET_MSG", messages), text("EV_RECONNECT_JSON"), text("EV_RUCKSACK_MD")},
			run:     (*session).graphRoundtrip,
		},
		"DHAMB_SERVICE_DSET_DEFINITION": {
			inputs:  []parameter{text("IV_PATH"), table("IT_PARAMETERS", pairs)},
			outputs: []parameter{text("EV_RESULT_JSON"), {"EV_HTTP_STATUS", kindInt4, 4, nil}, text("EV_STATUS")},
			run:     (*session).datasetDefinition,
		},
	}
}
