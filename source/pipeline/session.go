package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source"
)

const (
	appID = "SPILE"
	// callTimeout is past the time after which SAP itself ends a dialog step.
	callTimeout = 20 * time.Minute
)

// session is one connection. A graph lives on the one that made it, and it has
// one graph at a time.
type session struct {
	conn  rfc.Conn
	calls context.Context
	// patience is the silence after which a graph that lists or erases is given up.
	patience time.Duration
}

// engineError is a failure that the engine reports on a call that succeeds.
type engineError struct{ text string }

func (e *engineError) Error() string { return "SAP's pipeline engine says: " + secure.Said(e.text) }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// says tells whether err is the engine's, and has any of the phrases in it.
func says(err error, phrases ...string) bool {
	var engine *engineError
	return errors.As(err, &engine) && slices.ContainsFunc(phrases, func(p string) bool {
		return strings.Contains(strings.ToLower(engine.text), p)
	})
}

func (s session) call(function string, in rfc.Params) (rfc.Params, error) {
	ctx, cancel := context.WithTimeout(s.calls, callTimeout)
	defer cancel()
	defer source.TimeCall(ctx)()
	out, err := s.conn.Call(ctx, function, in)
	if err != nil {
		return out, err
	}
	var failures []string
	for _, m := range out.Tables["ET_MSG"] {
		if t := m["TYPE"].Text; t == "E" || t == "F" || t == "A" {
			failures = append(failures, m["TEXT"].Text)
		}
	}
	if failures != nil {
		return out, &engineError{strings.Join(failures, "; ")}
	}
	return out, nil
}

// The operators that spile uses.
const (
	readOperator  = "com.sap.abap.cds.reader.v2"
	listOperator  = "com.sap.abap.subscr.reader.v1"
	eraseOperator = "com.sap.abap.subscr.eraser.v1"
)

// operator is the one process of a graph.
type operator struct {
	component, port, portType string
	config                    json.RawMessage
}

func (o operator) graph() string {
	return fmt.Sprintf(`{"Attributes":{"graphid":"spile","protocol":"v6","graphkind":"user","multiplicity":"1"},`+
		`"Processes":{"reader":{"Component":%q,"Metadata":{"Config":%s}}},"Connections":[],`+
		`"Outports":{"0":{"Process":"reader","Port":%q,"Metadata":{"portNumber":0,"type":%q}}},"vTypes":{}}`,
		o.component, o.config, o.port, o.portType)
}

var uuidInMessage = lazy.Regexp(`\b[0-9A-Fa-f]{32}\b`)

// graph is a running graph.
type graph struct {
	session
	uuid string
}

// run makes a graph, which starts by itself, and stops it however use ends.
func (s session) run(o operator, use func(*graph) error) (err error) {
	out, err := s.call("DHAPE_GRAPH_MANAGER", rfc.Params{Fields: rfc.Fields{
		"IV_MODE": rfc.Text("C"), "IV_APPID": rfc.Text(appID), "IV_GRAPH": rfc.Text(o.graph()),
	}})
	g := &graph{s, out.Fields["EV_GRAPH_UUID"].Text}
	for _, m := range out.Tables["ET_MSG"] {
		if err == nil {
			g.uuid = cmp.Or(g.uuid, uuidInMessage().FindString(m["TEXT"].Text))
		}
	}
	if g.uuid == "" {
		return cmp.Or(err, errors.New("SAP's pipeline engine made a graph and did not give its UUID"))
	}
	defer func() {
		_, stopErr := s.call("DHAPE_GRAPH_MANAGER", rfc.Params{Fields: rfc.Fields{
			"IV_MODE": rfc.Text("S"), "IV_APPID": rfc.Text(appID), "IV_GRAPH_UUID": rfc.Text(g.uuid),
		}})
		if err == nil && stopErr != nil {
			err = fmt.Errorf("stop the graph: %w", stopErr)
		}
	}()
	if err != nil {
		return err
	}
	return use(g)
}

// reply is what one poll brings. It may bring data together with an error.
type reply struct {
	packages []string
	closed   bool
}

func (g *graph) poll() (r reply, err error) {
	out, err := g.call("DHAPE_GRAPH_ROUNDTRIP", rfc.Params{
		Fields: rfc.Fields{"IV_GRAPH_UUID": rfc.Text(g.uuid)},
		Tables: map[string][]rfc.Fields{"IT_PORT": {{
			"GRAPH_UUID": rfc.Text(g.uuid), "PORT_NUMBER": rfc.Int(0), "DIRECTION": rfc.Text("O"), "PORT_STATUS": rfc.Text("R"),
		}}},
	})
	for _, port := range out.Tables["ET_PORT"] {
		r.closed = r.closed || port["PORT_STATUS"].Text == "C"
		switch data := port["PORT_DATA"].Text; {
		case len(data) > source.MaxPackageSize:
			return r, fmt.Errorf("SAP sent a package of over %d MiB; lower package_rows", source.MaxPackageSize>>20)
		case strings.TrimSpace(data) != "":
			r.packages = append(r.packages, data)
		}
	}
	return r, err
}

// pause waits after an empty poll: briefly at first, and longer as the silence lasts.
func pause(ctx context.Context, silence time.Duration) {
	timer := time.NewTimer(min(max(silence/4, 2*time.Millisecond), 2*time.Second))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
