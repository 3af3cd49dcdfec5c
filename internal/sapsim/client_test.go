package sapsim_test

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/rfc/builtin"
)

const (
	orders    = "I_SALESORDER"
	isoFormat = "Required Conversions Plus Time Format and Currency"
	cdsReader = "com.sap.abap.cds.reader.v2"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.300q, want it to contain %q", got, want)
	}
}

func start(t *testing.T, rows int, switches sapsim.Switches) *sapsim.Server {
	t.Helper()
	sim := must(sapsim.Start(sapsim.Options{Seed: 1, Rows: rows, Switches: switches}))(t)
	t.Cleanup(func() { sim.Close() })
	return sim
}

// client drives one graph at a time. Its methods return the engine's messages.
type client struct {
	t    *testing.T
	conn rfc.Conn
	uuid string
}

func connect(t *testing.T, sim *sapsim.Server) *client {
	t.Helper()
	dial := must(builtin.New(sim.Params(), func(context.Context) (string, error) { return sapsim.Password, nil }))(t)
	conn := must(dial(t.Context()))(t)
	t.Cleanup(func() { conn.Close() })
	return &client{t: t, conn: conn}
}

func (c *client) call(function string, in rfc.Params) (out rfc.Params, message string) {
	c.t.Helper()
	out = must(c.conn.Call(c.t.Context(), function, in))(c.t)
	for _, row := range out.Tables["ET_MSG"] {
		message += row["TYPE"].Text + ": " + row["TEXT"].Text
	}
	return out, message
}

func (c *client) manage(mode, graph string) (rfc.Params, string) {
	return c.call("DHAPE_GRAPH_MANAGER", rfc.Params{Fields: rfc.Fields{
		"IV_MODE": rfc.Text(mode), "IV_GRAPH": rfc.Text(graph), "IV_GRAPH_UUID": rfc.Text(c.uuid),
	}})
}

// settings holds an operator's settings as JSON texts; a plain word is a string.
type settings map[string]string

func (c *client) create(component, port string, s settings) string {
	config := map[string]json.RawMessage{}
	for key, text := range s {
		if !json.Valid([]byte(text)) {
			text = `"` + text + `"`
		}
		config[key] = json.RawMessage(text)
	}
	out, message := c.manage("C", `{"Attributes":{"protocol":"v6"},
		"Processes":{"reader":{"Component":"`+component+`","Metadata":{"Config":`+string(must(json.Marshal(config))(c.t))+`}}},
		"Outports":{"0":{"Process":"reader","Port":"`+port+`","Metadata":{"portNumber":0}}}}`)
	c.uuid = out.Fields["EV_GRAPH_UUID"].Text
	return message
}

// read creates a replication of the sales orders, four rows a package, unless
// the overrides say otherwise.
func (c *client) read(overrides settings) string {
	s := settings{
		"subscriptionType": "New", "subscriptionName": "TEST", "cdsname": orders,
		"action": "Replication", "chunkSize": "4", "wireformat": isoFormat,
	}
	maps.Copy(s, overrides)
	return c.create(cdsReader, "outMessageData", s)
}

func (c *client) resume(sim *sapsim.Server) string {
	return c.read(settings{"subscriptionType": "Existing", "subscriptionID": sim.Subscriptions()[0].ID})
}

func (c *client) stop() string {
	_, message := c.manage("S", "")
	return message
}

func (c *client) erase(id string) string {
	defer c.stop()
	message := c.create("com.sap.abap.subscr.eraser.v1", "out",
		settings{"readerObj": "CDS Views", "allSubscrID": "", "tablesSubscrID": "", "cdsSubscrID": id, "odpSubscrID": ""})
	return message + c.poll().message
}

func (c *client) ready() rfc.Params {
	return rfc.Params{
		Fields: rfc.Fields{"IV_GRAPH_UUID": rfc.Text(c.uuid)},
		Tables: map[string][]rfc.Fields{"IT_MSG": nil, "IT_PORT": {{
			"GRAPH_UUID": rfc.Text(c.uuid), "PORT_NUMBER": rfc.Int(0), "DIRECTION": rfc.Text("O"), "PORT_STATUS": rfc.Text("R"),
		}}},
	}
}

type polled struct{ data, status, message string }

func (c *client) poll() polled {
	out, message := c.call("DHAPE_GRAPH_ROUNDTRIP", c.ready())
	p := polled{message: message}
	for _, port := range out.Tables["ET_PORT"] {
		p.data, p.status = port["PORT_DATA"].Text, port["PORT_STATUS"].Text
	}
	return p
}

type envelope struct {
	Wireformat, Body string
	Attributes       struct {
		Last bool `json:"message.lastBatch"`
		ABAP struct {
			Kind   string
			Fields []struct{ Name, Kind string }
		}
	}
}

func parse(t *testing.T, data string) (e envelope, rows [][]string) {
	t.Helper()
	if data == "" {
		return e, nil
	}
	if err := json.Unmarshal([]byte(data), &e); err != nil {
		t.Fatal(err)
	}
	if e.Attributes.ABAP.Kind != "Table" {
		return e, nil
	}
	r := csv.NewReader(strings.NewReader(e.Body))
	r.FieldsPerRecord = len(e.Attributes.ABAP.Fields)
	return e, must(r.ReadAll())(t)
}

// drain returns the rows up to the first poll that brings none.
func (c *client) drain() (all [][]string) {
	for {
		_, rows := parse(c.t, c.poll().data)
		if len(rows) == 0 {
			return all
		}
		all = append(all, rows...)
	}
}

// trace polls n times and notes each reply: a row count, "element", "bare" or
// "-" for nothing, with "!" for lastBatch and "C" for a closed port.
func (c *client) trace(n int) string {
	var notes []string
	for range n {
		p := c.poll()
		e, rows := parse(c.t, p.data)
		note := map[string]string{"": "bare", "Element": "element", "Table": string(rune('0' + len(rows)))}[e.Attributes.ABAP.Kind]
		if p.data == "" {
			note = "-"
		}
		if e.Attributes.Last {
			note += "!"
		}
		notes = append(notes, note+strings.Trim(p.status, "R")+p.message)
	}
	return strings.Join(notes, " ")
}

func column(rows [][]string, i int) (cells []string) {
	for _, row := range rows {
		cells = append(cells, row[(i+len(row))%len(row)])
	}
	return cells
}

func truth(e *sapsim.Entity) [][]string { return slices.Collect(e.Rows()) }
