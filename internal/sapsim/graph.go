package sapsim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// graph is a pipeline that was created and not yet stopped. It is stale once
// no session holds its UUID.
type graph struct {
	port     string
	polled   bool
	operator operator
}

// operator is what a graph runs. It is polled with the server locked.
type operator interface {
	poll(Switches) (delivery, error)
}

// delivery is what one poll finds at a port: text, an envelope, or nothing.
type delivery struct {
	text     string
	envelope *envelope
	closed   bool
}

// engineError is a text for the client, worded as SAP words it.
type engineError string

func (e engineError) Error() string { return string(e) }

const errGraphInvalid = engineError("Graph is no longer valid (graph_no_longer_valid)")

// failedOperator holds a setup error back until the first poll.
type failedOperator struct{ cause error }

func (f failedOperator) poll(Switches) (delivery, error) { return delivery{}, f.cause }

// RunningGraphs counts the graphs that were never stopped, live and stale.
func (s *Server) RunningGraphs() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.graphs)
}

// ReleaseStale acts as the engine's retention does and ends every graph that
// was never stopped. It does not wait to see a killed client's connection
// close, so it ends live graphs too: call it while no client is reading.
func (s *Server) ReleaseStale() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uuid := range s.graphs {
		s.endGraph(uuid)
	}
}

// retain ends those of the graphs that still run once the retention has passed.
func (s *Server) retain(ctx context.Context, uuids []string) {
	if s.retention <= 0 {
		return
	}
	s.running.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.retention):
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, uuid := range uuids {
			if s.graphs[uuid] != nil {
				s.endGraph(uuid)
			}
		}
	})
}

func (s *Server) endGraph(uuid string) {
	if r, ok := s.graphs[uuid].operator.(*reader); ok {
		r.release()
	}
	delete(s.graphs, uuid)
}

func (c *session) graphVersion(Arguments) (Arguments, error) {
	return Arguments{Scalars: values{
		"EV_VERSION": "2.7.0",
		"EV_CAPABILITIES": fmt.Sprintf(
			`{"cbSerializationEnabled":false,"sessionStatistics":{"totalSessions":%d,"activeSessions":%[1]d,"totalDialogProcesses":10}}`,
			c.server.RunningGraphs()),
	}}, nil
}

func (c *session) graphManager(in Arguments) (Arguments, error) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	mode := in.Scalars["IV_MODE"]
	if mode == "C" {
		if err := c.createGraph(in.Scalars["IV_GRAPH"]); err != nil {
			return failure(err), nil
		}
		if c.switches.UUIDInMessage {
			return message("I", "Graph UUID is "+c.graphUUID+"."), nil
		}
		return Arguments{Scalars: values{"EV_GRAPH_UUID": c.graphUUID}}, nil
	}
	g := c.ownGraph(in)
	switch {
	case g == nil:
		return failure(errGraphInvalid), nil
	case mode == "S":
		c.server.endGraph(c.graphUUID)
		return Arguments{}, nil
	case g.polled:
		return message("E", "Unexpected graph status (R)"), nil
	default:
		return message("E", "Unexpected graph status (A)"), nil
	}
}

// ownGraph returns the graph that the request names, if it is this session's.
func (c *session) ownGraph(in Arguments) *graph {
	if in.Scalars["IV_GRAPH_UUID"] != c.graphUUID {
		return nil
	}
	return c.server.graphs[c.graphUUID]
}

func message(severity, text string) Arguments {
	return Arguments{Tables: map[string][]values{"ET_MSG": {{"TYPE": severity, "TEXT": text}}}}
}

func failure(err error) Arguments { return message("E", err.Error()) }

// config is an operator's settings. A key matches in its exact spelling only.
type config map[string]json.RawMessage

// text returns the string under key, or "" if there is none.
func (c config) text(key string) string {
	var s string
	_ = json.Unmarshal(c[key], &s)
	return s
}

// createGraph makes the new graph the session's own, which leaves any earlier
// one stale.
func (c *session) createGraph(definition string) error {
	var d struct {
		Attributes struct{ Protocol string }
		Processes  map[string]struct {
			Component string
			Metadata  struct{ Config config }
		}
		Outports map[string]struct {
			Process, Port string
			Metadata      struct{ PortNumber int }
		}
	}
	if err := json.Unmarshal([]byte(definition), &d); err != nil {
		return engineError("Invalid graph: " + err.Error())
	}
	if d.Attributes.Protocol != "v6" || len(d.Processes) != 1 || len(d.Outports) != 1 {
		return engineError("Invalid graph: the simulator runs protocol v6 with one process and one outport")
	}
	if limit := c.switches.SessionLimit; limit > 0 && len(c.server.graphs) >= limit {
		return engineError("Number of sessions exceeded")
	}
	outport := slices.Collect(maps.Values(d.Outports))[0]
	process := d.Processes[outport.Process]
	op, err := c.newOperator(process.Component, outport.Port, process.Metadata.Config)
	if err != nil {
		if !c.switches.LateErrors {
			return err
		}
		op = failedOperator{engineError(fmt.Sprintf("Failed to resume graph (failed to resume process %s): %s", outport.Process, err))}
	}
	c.graphUUID = c.server.newID()
	c.graphs = append(c.graphs, c.graphUUID)
	c.server.graphs[c.graphUUID] = &graph{port: strconv.Itoa(outport.Metadata.PortNumber), operator: op}
	return nil
}

func (c *session) newOperator(component, port string, settings config) (operator, error) {
	known, ok := map[string]struct {
		port   string
		create func(config, Switches) (operator, error)
	}{
		"com.sap.abap.cds.reader.v2":    {"outMessageData", c.server.newReader},
		"com.sap.abap.subscr.reader.v1": {"out", c.server.newLister},
		"com.sap.abap.subscr.eraser.v1": {"out", c.server.newEraser},
	}[component]
	switch {
	case !ok:
		return nil, engineError("An exception of type CX_SY_REF_IS_INITIAL occurred")
	case component == c.switches.DeniedOperator && !c.switches.GrantsAllOperators:
		return nil, engineError("Not authorized to use operator '" + component + "' (BADI_DHAPE_ENGINE_OPERATOR)")
	case port != known.port:
		return nil, engineError("Operator " + component + " has no port " + port)
	}
	return known.create(settings, c.switches)
}

func (c *session) graphRoundtrip(in Arguments) (Arguments, error) {
	port, found, mishap, err := c.pollGraph(in)
	if err != nil {
		return failure(err), nil
	}
	if mishap.drop {
		return Arguments{}, errDropped
	}
	data, status := found.text, "R"
	if found.envelope != nil {
		data = string(found.envelope.render(c.switches).Envelope)
	}
	if mishap.mangle != nil {
		data = mishap.mangle(data)
	}
	if found.closed {
		status = "C"
	}
	return Arguments{Tables: map[string][]values{"ET_PORT": {{
		"MANDT": Client, "GRAPH_UUID": c.graphUUID, "PORT_NUMBER": port,
		"DIRECTION": "O", "PORT_STATUS": status, "PORT_DATA": data,
	}}}}, nil
}

// pollGraph is the part of a roundtrip that needs the server locked.
func (c *session) pollGraph(in Arguments) (port string, found delivery, mishap fault, err error) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	g := c.ownGraph(in)
	if g == nil {
		return "", found, mishap, errGraphInvalid
	}
	g.polled = true
	ready := slices.ContainsFunc(in.Tables["IT_PORT"], func(row values) bool {
		return row["GRAPH_UUID"] == c.graphUUID && row["PORT_NUMBER"] == g.port &&
			row["DIRECTION"] == "O" && row["PORT_STATUS"] == "R"
	})
	if ready {
		found, err = g.operator.poll(c.switches)
	}
	if found.envelope != nil && len(found.envelope.rows) > 0 {
		mishap, c.server.nextFault = c.server.nextFault, fault{}
	}
	return g.port, found, mishap, err
}
