package main

import (
	"fmt"
	"strings"

	"github.com/spile-agent/spile/internal/sapsim"
)

// protocol is how spile gets at the rows.
type protocol int

const (
	overRFC protocol = iota
	overODP
	overGateway
	fromFiles
	overReadTable
	overSQL
)

// source is one way to replicate an entity.
type source struct {
	name     string
	protocol protocol
	switches sapsim.ODataSwitches
	tables   sapsim.TableSwitches
	// capture holds the settings of a table's method.
	capture string
	// compares is set where each round reads everything, and keyless where rows have no key either.
	compares, keyless bool
}

// The capture methods of tables. Each has a lag, so that a change of it can call for a reconcile.
const (
	usualLag    = "lag: 30m"
	byCompare   = "capture: compare"
	byLog       = "change_log: {" + usualLag + "}"
	byDocuments = "change_documents: {class: VERKBELEG, " + usualLag + "}"
	// everyOrder joins in all orders that no change brings, and each several times.
	everyOrder = `, initial_join: {table: VBAP, on: [VBELN], filter: "POSNR le '000020'"}`
)

func byWatermark(columns string) string { return "watermark: {" + columns + ", " + usualLag + "}" }

func sources() []source {
	old := sapsim.TableSwitches{Old: true}
	return []source{
		{name: "pipeline", protocol: overRFC},
		{name: "odp", protocol: overODP},
		{name: "odp-no-link", protocol: overODP, switches: sapsim.ODataSwitches{NoDeltaLink: true}},
		{name: "odp-same-rows", protocol: overODP, switches: sapsim.ODataSwitches{RepeatGivesSameRows: true}},
		{name: "odp-no-link-same-rows", protocol: overODP, switches: sapsim.ODataSwitches{NoDeltaLink: true, RepeatGivesSameRows: true}},
		{name: "compare", protocol: overGateway, switches: sapsim.ODataSwitches{GatewayPaging: true}, compares: true},
		{name: "no-key", protocol: overRFC, compares: true, keyless: true},
		{name: "replay", protocol: fromFiles},
		{name: "table-compare", protocol: overReadTable, capture: byCompare, compares: true},
		{name: "table-compare-old", protocol: overReadTable, tables: old, capture: byCompare, compares: true},
		{name: "table-watermark-old", protocol: overReadTable, tables: old, capture: byWatermark("column: ZZCHDAT, time: ZZCHTIM")},
		{name: "table-watermark-join", protocol: overReadTable, capture: byWatermark("column: UPD_TMSTMP") + everyOrder},
		{name: "table-documents", protocol: overReadTable, capture: byDocuments},
		{name: "table-log", protocol: overReadTable, capture: byLog},
		{name: "table-log-old", protocol: overReadTable, tables: old, capture: byLog},
		{name: "postgres-compare", protocol: overSQL, capture: byCompare, compares: true},
		{name: "postgres-watermark", protocol: overSQL, capture: byWatermark("column: changed")},
		{name: "postgres-log", protocol: overSQL, capture: byLog},
	}
}

func (s source) readsTable() bool { return s.capture != "" }

// captures tells whether a round asks only for changes.
func (s source) captures() bool { return !s.compares && s.protocol != fromFiles }

func (s source) subscribes() bool { return s.captures() && !s.readsTable() }

// size is an object of the source, and how it is cut into packages.
type size struct {
	object string
	// orders is the simulator's Rows, of which a Z view has a tenth.
	orders, packageRows int
	// changes is how many are made between two runs, and at most during one.
	changes int
	large   bool
}

// size gives a load of eight packages, or a large one with wide rows, which
// takes several blocks and sorted runs.
func (s source) size(large bool) size {
	switch {
	case s.protocol == overReadTable:
		return size{"VBAK", 200, 25, 60, false}
	case s.protocol == overSQL:
		return size{"orders", 200, 25, 60, false}
	case s.keyless:
		return size{"ZI_NOKEY", 2000, 25, 60, false}
	case large && s.protocol == fromFiles:
		// Recordings have no dictionary, which some columns of ZI_ALLTYPES need.
		return size{"ZI_WIDE", 80_000, 500, 600, true}
	case large:
		return size{"ZI_ALLTYPES", 360_000, 2000, 2500, true}
	}
	return size{"I_SALESORDER", 200, 25, 60, false}
}

const (
	entityName       = "rows"
	passwordVariable = "SAP_PASSWORD"
	recordingsFolder = "packages"
	// diskFolder holds all that spile writes.
	diskFolder = "disk"
)

// config reads the object through the relay.
func (s *site) config() string {
	port := s.relay.port()
	logon := fmt.Sprintf("client: %s, user: %s", sapsim.Client, sapsim.User)
	connection := fmt.Sprintf("kind: odata, url: 'http://127.0.0.1:%d/sap/opu/odata/sap', %s, password_env: %s", port, logon, passwordVariable)
	settings := "object: " + s.object
	switch s.protocol {
	case overRFC, overReadTable:
		connection = fmt.Sprintf("kind: rfc, driver: builtin, params: {ashost: 127.0.0.1, sysnr: 00, gwserv: %d, %s, lang: EN}, password_env: %s",
			port, logon, passwordVariable)
	case overODP:
		settings = "object: " + s.entity().ODataObject()
	case overGateway:
		settings = "capture: compare, object: " + s.entity().GatewayObject()
	case overSQL:
		connection = fmt.Sprintf("kind: sql, url: 'postgres://%[1]s@127.0.0.1:%d/%[1]s', password_env: %[3]s", s.postgres.db.Name, port, passwordVariable)
	case fromFiles:
		connection = "kind: replay, path: " + recordingsFolder
	}
	if s.readsTable() {
		settings += ", reader: table, " + s.capture
	} else {
		settings += ", quiet_period: 10ms"
	}
	if s.keyless {
		settings += ", key: none"
	}
	return fmt.Sprintf(`state: %[1]s/state
connections:
  sap: {%s}
entities:
  %s: {connection: sap, %s, package_rows: %d}
targets:
  lake: {kind: snapshot, url: %[1]s/out}
`, diskFolder, connection, entityName, settings, s.packageRows)
}

// restoresUnasked is false where a restore holds the entity, since no full read brings all rows back.
func (s source) restoresUnasked() bool { return !strings.Contains(s.capture, everyOrder) }
