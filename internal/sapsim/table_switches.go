package sapsim

import "slices"

// TableSwitches selects how tables are read. The zero value is a new system
// without the variants: RFC_READ_TABLE and its copy Z_READ_TABLE have GET_SORTED
// and ET_DATA, and silently leave strings out of DATA.
type TableSwitches struct {
	// Old takes GET_SORTED, ET_DATA and view entities away. A FLTP column, a table
	// with a string and a bad condition then end in runtime errors.
	Old bool
	// SAPDS and BODS add /SAPDS/RFC_READ_TABLE2 and /BODS/RFC_READ_TABLE2.
	SAPDS, BODS bool
	// LowestKeysFirst makes an unsorted read with ROWCOUNT return the lowest keys,
	// shuffled, as a scan of the index may. Otherwise they are from anywhere.
	LowestKeysFirst bool
	// DecimalPoint gives the user the notation 1,234.56 in ET_DATA, not 1.234,56.
	DecimalPoint bool
	// OnlyETData leaves DATA empty on a new system, with no error.
	OnlyETData bool
	// MostRows, if positive, makes a larger reply end in a runtime error.
	MostRows int
	// DeniedTables may not be read.
	DeniedTables []string
	// NoClock removes BDL_GET_CENTRAL_TIMESTAMP.
	NoClock bool
	// CreationNotLogged gives an insert no change document.
	CreationNotLogged bool
	// BlankClientInTabkey leaves the client's place in CDPOS-TABKEY blank.
	BlankClientInTabkey bool
}

// SetTableSwitches replaces the switches, from the next call on. A connection
// may have kept a function's earlier interface.
func (s *Server) SetTableSwitches(to TableSwitches) {
	defer s.db.lock()()
	s.db.switches = to
}

func (db *database) currentSwitches() TableSwitches {
	defer db.lock()()
	return db.switches
}

// adapt returns a function as this system has it, if it does.
func (s TableSwitches) adapt(name string, f function) (function, bool) {
	switch name {
	case "/SAPDS/RFC_READ_TABLE2":
		return f, s.SAPDS
	case "/BODS/RFC_READ_TABLE2":
		return f, s.BODS
	case "BDL_GET_CENTRAL_TIMESTAMP":
		return f, !s.NoClock
	case "RFC_READ_TABLE", "Z_READ_TABLE":
		if s.Old {
			f.parameters = classicReadInterface()
		}
	}
	return f, true
}

// TableRequest is one call of RFC_READ_TABLE or a variant.
type TableRequest struct {
	Function, Table string
	Fields          []string
	// Where is the lines of OPTIONS, joined by line feeds.
	Where                  string
	Skip, Count            int
	Sorted, ETData, NoData bool
}

const keptTableRequests = 1000

// traffic is what tests see of the reads, and do to them.
type traffic struct {
	calls, examined, served int
	requests                []TableRequest
	beforeRead              func(table string)
	// faults holds errors by the number of the call that they end.
	faults map[int]error
}

// TableCalls counts the calls of RFC_READ_TABLE and its variants.
func (s *Server) TableCalls() int {
	defer s.db.lock()()
	return s.db.calls
}

// RowsExamined counts the rows that those calls looked at. Only the primary key
// spares them any.
func (s *Server) RowsExamined() int {
	defer s.db.lock()()
	return s.db.examined
}

// RowsServed counts the rows that those calls returned.
func (s *Server) RowsServed() int {
	defer s.db.lock()()
	return s.db.served
}

// TableRequests returns the last 1,000 calls, oldest first.
func (s *Server) TableRequests() []TableRequest {
	defer s.db.lock()()
	return slices.Clone(s.db.requests)
}

// OnTableRead has each call wait for hook, which may use the server. Nil ends that.
func (s *Server) OnTableRead(hook func(table string)) {
	defer s.db.lock()()
	s.db.beforeRead = hook
}

// FailTableRead ends the nth call from now, counted from 1, with an [Exception]
// or a [Dump].
func (s *Server) FailTableRead(n int, err error) {
	defer s.db.lock()()
	s.db.faults[s.db.calls+n] = err
}

// DropTableRead cuts the connection at the nth call from now, counted from 1.
func (s *Server) DropTableRead(n int) { s.FailTableRead(n, errDropped) }

// arrive notes a call, runs the hook, and returns the call's fault.
func (db *database) arrive(r TableRequest) error {
	unlock := db.lock()
	db.calls++
	db.requests = append(db.requests[max(len(db.requests)+1-keptTableRequests, 0):], r)
	hook, fault := db.beforeRead, db.faults[db.calls]
	delete(db.faults, db.calls)
	unlock()
	if hook != nil {
		hook(r.Table)
	}
	return fault
}
