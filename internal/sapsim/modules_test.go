package sapsim_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

// texts makes fields of names and values in turn.
func texts(pairs ...string) rfc.Fields {
	fields := rfc.Fields{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = rfc.Text(pair[1])
	}
	return fields
}

func (c *client) raised(function string, in rfc.Params) string {
	c.t.Helper()
	_, err := c.conn.Call(c.t.Context(), function, in)
	e, ok := errors.AsType[*rfc.Exception](err)
	if !ok {
		c.t.Fatalf("got %v, want an exception", err)
	}
	return e.Key
}

func (c *client) browser(service, path string, parameters ...string) (status, document string) {
	in := rfc.Params{Fields: texts("IV_PATH", path), Tables: map[string][]rfc.Fields{}}
	for pair := range slices.Chunk(parameters, 2) {
		in.Tables["IT_PARAMETERS"] = append(in.Tables["IT_PARAMETERS"], texts("NAME", pair[0], "VALUE", pair[1]))
	}
	out, _ := c.call("DHAMB_SERVICE_DSET_"+service, in)
	return out.Fields["EV_HTTP_STATUS"].Text, out.Fields["EV_RESULT_JSON"].Text
}

func decode[T any](t *testing.T, document string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(document), &v); err != nil {
		t.Fatalf("%v in %.300s", err, document)
	}
	return v
}

func TestAuthorityCheck(t *testing.T) {
	const yes, no = "USER_IS_AUTHORIZED", "USER_NOT_AUTHORIZED"
	sim := start(t, 1, switches{})
	client := connect(t, sim)
	for _, c := range []struct {
		switches switches
		in       rfc.Fields
		want     string
	}{
		{switches{}, texts("USER", sapsim.User, "OBJECT", "S_RFC"), yes},
		{switches{}, texts("USER", "OTHER", "OBJECT", "S_RFC"), "USER_DONT_EXIST"},
		{switches{}, texts("OBJECT", "S_DHAPEOPR"), yes},
		{switches{}, texts("OBJECT", "S_DHAPEOP"), no},
		{switches{}, texts("OBJECT", "S_DHAMBTAB"), no},
		{switches{GrantsAllOperators: true}, texts("OBJECT", "S_DHAPEOP"), yes},
		{switches{DeniedEntity: orders}, texts("OBJECT", "S_DHAMBCDS", "FIELD10", "NAME", "VALUE10", orders), no},
		{switches{DeniedEntity: orders}, texts("OBJECT", "S_DHAMBCDS", "FIELD1", "NAME", "VALUE1", "ZI_WIDE"), yes},
		{switches{AuthorityCheckNeedsFields: true}, texts("OBJECT", "S_RFC"), no},
		{switches{AuthorityCheckNeedsFields: true}, texts("OBJECT", "S_RFC", "FIELD1", "ACTVT", "VALUE1", "16"), yes},
	} {
		sim.SetSwitches(c.switches)
		equal(t, c.in["OBJECT"].Text, client.raised("AUTHORITY_CHECK", rfc.Params{Fields: c.in}), c.want)
	}
}

func TestSystemInfoNeedsNoEngine(t *testing.T) {
	client := connect(t, start(t, 1, switches{NoEngine: true}))
	out, _ := client.call("RFC_SYSTEM_INFO", rfc.Params{})
	equal(t, "system", out.Fields["RFCSI_EXPORT-RFCSYSID"].Text+" "+out.Fields["RFCSI_EXPORT-RFCSAPRL"].Text, "SIM 758")
	equal(t, "engine", client.raised("DHAPE_GRAPH_VERSION", rfc.Params{}), "FU_NOT_FOUND")
}

func TestReadTable(t *testing.T) {
	const function, list = "RFC_READ_TABLE", "IXTRCTNENBLDVW"
	sim := start(t, 1, switches{})
	client := connect(t, sim)
	in := rfc.Params{Fields: texts("QUERY_TABLE", list, "DELIMITER", "|", "GET_SORTED", "X"), Tables: map[string][]rfc.Fields{"FIELDS": {
		texts("FIELDNAME", "ISSAPRELEASEDVIEW"), texts("FIELDNAME", "DELTACHGDATACAPTUREISSUPPORTED"), texts("FIELDNAME", "DATAEXTRACTIONVIEWNAME"),
	}}}
	lines := func() (all []string) {
		out, _ := client.call(function, in)
		equal(t, "third slot", out.Tables["FIELDS"][2]["OFFSET"].Text, "000004")
		for _, row := range out.Tables["DATA"] {
			all = append(all, row["WA"].Text)
		}
		return all
	}
	all := lines()
	for line, listed := range map[string]bool{"X|X|I_Salesorder": true, "X| |ZI_Nodelta": true, " |X|ZI_Unreleased": true, "X|X|ZI_Noextract": false} {
		equal(t, line, slices.Contains(all, line), listed)
	}
	in.Fields["ROWSKIPS"], in.Fields["ROWCOUNT"] = rfc.Int(2), rfc.Int(2)
	equal(t, "page", lines(), all[2:4])

	in.Tables["OPTIONS"] = []rfc.Fields{texts("TEXT", "ISSAPRELEASEDVIEW='X'")}
	equal(t, "condition", client.raised(function, in), "OPTION_NOT_VALID")
	in.Tables["FIELDS"][0] = texts("FIELDNAME", "OTHER")
	equal(t, "column", client.raised(function, in), "FIELD_NOT_VALID")
	equal(t, "table", client.raised(function, rfc.Params{Fields: texts("QUERY_TABLE", "T000")}), "TABLE_NOT_AVAILABLE")
	sim.SetSwitches(switches{NoViewList: true})
	equal(t, "denied", client.raised(function, rfc.Params{Fields: texts("QUERY_TABLE", list)}), "NOT_AUTHORIZED")
}

func TestBrowse(t *testing.T) {
	sim := start(t, 1, switches{})
	client := connect(t, sim)
	for _, c := range []struct {
		switches           switches
		path, search, want string
	}{
		{switches{}, "/", "", "/CDS /ODP_BW /ODP_SAPI /TABLES /VIEWS"},
		{switches{}, "/TABLES", "", ""},
		{switches{}, "/CDS", "", "/CDS/SD /CDS/TMP"},
		{switches{}, "/CDS", "%ITEM", "/CDS/SD"},
		{switches{}, "/CDS", "ITEM", ""},
		{switches{IgnoresSearch: true}, "/CDS", "ITEM", "/CDS/SD /CDS/TMP"},
		{switches{}, "/CDS/SD/SLS", "%ITEM", "/CDS/SD/SLS/I_SALESORDERITEM=X"},
		{switches{BlankPublished: true}, "/CDS/SD/SLS", "%ITEM", "/CDS/SD/SLS/I_SALESORDERITEM"},
		{switches{}, "/CDS/TMP", "Z%REL%", "/CDS/TMP/ZI_UNRELEASED"},
	} {
		sim.SetSwitches(c.switches)
		_, document := client.browser("BROWSE", c.path, "$search", c.search)
		var got []string
		for _, row := range decode[[]map[string]string](t, document) {
			equal(t, "keys", len(row), 19)
			got = append(got, strings.TrimSuffix(row["OBJECTPATH"]+"="+row["CDS_PUBLISHED"], "="))
		}
		equal(t, c.path+" "+c.search, strings.Join(got, " "), c.want)
	}
	status, _ := client.browser("BROWSE", "/CDS/NOTHING")
	equal(t, "status", status, "404")
	_, document := client.browser("DEFINITION", "/CDS/SD/SLS/"+orders)
	contains(t, document, `"CDS_PUBLISHED":"X"`)
}

func TestPreview(t *testing.T) {
	sim := start(t, 10, switches{})
	client := connect(t, sim)
	_, document := client.browser("PREVIEW", "/CDS/ZI_ALLTYPES", "$top", "2")
	objects := decode[[]map[string]string](t, document)
	equal(t, "rows", len(objects), 2)
	equal(t, "stored amount", objects[0]["AMOUNT"]+objects[0]["CURRENCY"], "15.00JPY")

	sim.SetSwitches(switches{PreviewAsArrays: true, ClientInDefinition: true, WrappedDefinition: true})
	_, document = client.browser("PREVIEW", "/CDS/"+orders)
	arrays := decode[struct{ Result struct{ Array [][]string } }](t, document).Result.Array
	equal(t, "keys", column(arrays, 1), column(truth(sim.Entity(orders)), 0))
	equal(t, "client", arrays[0][0], sapsim.Client)

	sim.SetSwitches(switches{DeniedEntity: orders})
	for _, service := range []string{"PREVIEW", "DEFINITION"} {
		status, _ := client.browser(service, "/CDS/"+orders)
		equal(t, service, status, "403")
	}
}

func TestForeignSubscription(t *testing.T) {
	sim := start(t, 1, switches{})
	sim.AddForeignSubscription("TEST", "I_SalesOrder")
	contains(t, connect(t, sim).read(nil), "Subscription name TEST already exists")
	equal(t, "entity", sim.Subscriptions()[0].Entity, orders)
	equal(t, "full reads", sim.FullReads(), 0)
}
