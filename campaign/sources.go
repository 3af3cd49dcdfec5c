package main

import (
	"fmt"

	"github.com/spile-agent/spile/internal/sapsim"
)

// protocol is how spile gets at the simulator's rows.
type protocol int

const (
	overRFC protocol = iota
	overODP
	overGateway
	fromFiles
)

// source is one way to replicate an entity.
type source struct {
	name     string
	protocol protocol
	switches sapsim.ODataSwitches
	// compares is set where each round reads everything, and keyless where rows have no key either.
	compares, keyless bool
}

func sources() []source {
	return []source{
		{name: "pipeline", protocol: overRFC},
		{name: "odp", protocol: overODP},
		{name: "odp-no-link", protocol: overODP, switches: sapsim.ODataSwitches{NoDeltaLink: true}},
		{name: "odp-same-rows", protocol: overODP, switches: sapsim.ODataSwitches{RepeatGivesSameRows: true}},
		{name: "odp-no-link-same-rows", protocol: overODP, switches: sapsim.ODataSwitches{NoDeltaLink: true, RepeatGivesSameRows: true}},
		{name: "compare", protocol: overGateway, switches: sapsim.ODataSwitches{GatewayPaging: true}, compares: true},
		{name: "no-key", protocol: overRFC, compares: true, keyless: true},
		{name: "replay", protocol: fromFiles},
	}
}

func (s source) subscribes() bool { return !s.compares && s.protocol != fromFiles }

// size is an entity of the simulator, and how it is cut into packages.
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

// config reads an entity through a port on loopback.
func (s source) config(e *sapsim.Entity, z size, port int) string {
	logon := fmt.Sprintf("client: %s, user: %s", sapsim.Client, sapsim.User)
	connection := fmt.Sprintf("kind: odata, url: 'http://127.0.0.1:%d/sap/opu/odata/sap', %s, password_env: %s", port, logon, passwordVariable)
	settings := "object: " + z.object
	switch s.protocol {
	case overRFC:
		connection = fmt.Sprintf("kind: rfc, driver: builtin, params: {ashost: 127.0.0.1, sysnr: 00, gwserv: %d, %s, lang: EN}, password_env: %s",
			port, logon, passwordVariable)
	case overODP:
		settings = "object: " + e.ODataObject()
	case overGateway:
		settings = "capture: compare, object: " + e.GatewayObject()
	case fromFiles:
		connection = "kind: replay, path: " + recordingsFolder
	}
	if s.keyless {
		settings += ", key: none"
	}
	return fmt.Sprintf(`state: %[1]s/state
connections:
  sap: {%s}
entities:
  %s: {connection: sap, %s, package_rows: %d, quiet_period: 10ms}
targets:
  lake: {kind: snapshot, url: %[1]s/out}
`, diskFolder, connection, entityName, settings, z.packageRows)
}
