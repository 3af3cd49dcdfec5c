package sapsim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/rfc"
)

type switches = sapsim.Switches

func TestListensOnLoopbackOnly(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0"} {
		sim, err := sapsim.Start(sapsim.Options{Addr: addr})
		if err == nil {
			sim.Close()
			t.Fatalf("listened on %s", addr)
		}
		contains(t, err.Error(), "loopback only")
	}
}

func TestSequenceOfPolls(t *testing.T) {
	load, empty := settings{"action": "Initial Load"}, settings{"cdsname": "ZI_EMPTY"}
	emptyLoad := settings{"action": "Initial Load", "cdsname": "ZI_EMPTY"}
	for name, c := range map[string]struct {
		switches switches
		settings settings
		want     string
	}{
		"load":                {switches{}, load, "4 4 2 element! - -"},
		"replication":         {switches{}, nil, "4 4 2 - -"},
		"changes only":        {switches{}, settings{"action": "Delta Load"}, "- -"},
		"filter ignored":      {switches{}, settings{"filter": "SalesOrder eq '1'"}, "4 4 2 -"},
		"no change capture":   {switches{}, settings{"action": "Initial Load", "cdsname": "ZI_NODELTA"}, "1 element!"},
		"all operators":       {switches{DeniedOperator: cdsReader, GrantsAllOperators: true}, nil, "4 4 2 -"},
		"empty load":          {switches{}, emptyLoad, "element! -"},
		"empty replication":   {switches{}, empty, "- - -"},
		"silent empty load":   {switches{SilentEmptyLoad: true}, emptyLoad, "- - -"},
		"only if empty":       {switches{SilentEmptyLoad: true}, load, "4 4 2 element!"},
		"flag on data":        {switches{LastBatchOnData: true}, load, "4 4 2! -"},
		"flag on no data":     {switches{LastBatchOnData: true}, emptyLoad, "0! -"},
		"port close":          {switches{EndByPortClose: true}, load, "4 4 2 -C -C"},
		"bare envelopes":      {switches{BareEnvelopes: true}, nil, "bare 4 bare 4 bare 2 - -"},
		"preparation, pause":  {switches{PreparePolls: 2, LoadPausePolls: 1}, nil, "- - 4 - 4 2 -"},
		"idle last batch":     {switches{IdleLastBatch: true, PreparePolls: 1, LoadPausePolls: 1}, nil, "element! 4 element! 4 2 element!"},
		"idle in a full load": {switches{IdleLastBatch: true, PreparePolls: 1}, load, "- 4 4 2 element! -"},
		"never quiet":         {switches{NeverQuiet: true}, nil, "4 4 2 - 1 - 1"},
		"never empty":         {switches{NeverEmpty: true}, nil, "4 4 2 1 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, start(t, 10, c.switches))
			equal(t, "create", client.read(c.settings), "")
			equal(t, "polls", client.trace(len(strings.Fields(c.want))), c.want)
		})
	}
}

func TestSetupErrors(t *testing.T) {
	for _, c := range []struct {
		switches switches
		settings settings
		want     string
	}{
		{switches{}, settings{"subscriptionName": "TAKEN"}, "Subscription name TAKEN already exists"},
		{switches{}, settings{"subscriptionName": strings.Repeat("N", 31)}, "subscriptionName"},
		{switches{}, settings{"cdsname": "zi_noextract"}, "CDS view ZI_NOEXTRACT does not support data extraction"},
		{switches{}, settings{"cdsname": "/CDS/" + orders}, "does not exist"},
		{switches{}, settings{"chunkSize": `"4"`}, "chunkSize"},
		{switches{}, settings{"action": "replication"}, "action"},
		{switches{}, settings{"subscriptionType": "Existing", "subscriptionID": "X"}, "Subscription X does not exist"},
		{switches{}, settings{"cdsname": "ZI_NODELTA"}, "ZI_NODELTA does not support change data capture"},
		{switches{DeniedEntity: "I_SalesOrder"}, nil, "Not authorized to read CDS view " + orders},
		{switches{SessionLimit: 1}, nil, "Number of sessions exceeded"},
		{switches{DeniedOperator: cdsReader}, nil, "Not authorized to use operator '" + cdsReader + "'"},
	} {
		sim := start(t, 1, switches{})
		client := connect(t, sim)
		client.read(settings{"subscriptionName": "TAKEN"})
		sim.SetSwitches(c.switches)
		contains(t, client.read(c.settings), c.want)
		equal(t, "subscriptions", len(sim.Subscriptions()), 1)
	}

	client := connect(t, start(t, 1, switches{LateErrors: true}))
	equal(t, "create", client.create("com.sap.abap.cds.reader.v3", "outMessageData", nil), "")
	contains(t, client.poll().message, "failed to resume process reader): An exception of type CX_SY_REF_IS_INITIAL")
}

func TestUUIDInMessage(t *testing.T) {
	client := connect(t, start(t, 3, switches{UUIDInMessage: true}))
	message := client.read(nil)
	equal(t, "EV_GRAPH_UUID", client.uuid, "")
	client.uuid = strings.TrimSuffix(strings.TrimPrefix(message, "I: Graph UUID is "), ".")
	equal(t, "polls", client.trace(2), "3 -")
}

func TestLoadIsUnsortedAndChangesFollowIt(t *testing.T) {
	for _, c := range []struct {
		switches     switches
		load, insert string
	}{
		{switches{}, "", "U"},
		{switches{LoadOpSpace: true, InsertsAsI: true}, " ", "I"},
		{switches{LoadRowsAsU: true}, "U", "U"},
	} {
		sim := start(t, 20, c.switches)
		entity, client := sim.Entity(orders), connect(t, sim)
		keys := column(truth(entity), 0)
		client.read(nil)
		entity.Insert()
		entity.Update("0000000007")
		entity.Delete("0000000007")
		entity.Archive("0000000008")

		rows := client.drain()
		loaded := column(rows[:20], 0)
		equal(t, "load is sorted", slices.IsSorted(loaded), false)
		equal(t, "loaded keys", slices.Sorted(slices.Values(loaded)), keys)
		equal(t, "changed keys", column(rows[20:], 0), []string{"0000000021", "0000000007", "0000000007", "0000000008"})
		equal(t, "operations", column(rows[19:], -1), []string{c.load, c.insert, "U", "D", "A"})
		equal(t, "start of a delete", rows[22][1:9], []string{"", "", "", "", "0000-00-00", "00:00:00", "0000-00-00", "0.0000000"})
		equal(t, "full reads", sim.FullReads(), 1)
	}
}

func TestStopLosesTheRestOfAPortion(t *testing.T) {
	sim := start(t, 3, switches{})
	client := connect(t, sim)
	client.read(nil)
	client.drain()
	sim.Entity(orders).Churn(10)
	equal(t, "first piece", client.trace(1), "4")
	later := sim.Entity(orders).Insert()
	client.stop()

	client.resume(sim)
	equal(t, "after resuming", column(client.drain(), 0), later)
}

func TestResumingAnInterruptedLoad(t *testing.T) {
	for restart, want := range map[bool]string{false: "4 2 - -", true: "4 4 2 -"} {
		sim := start(t, 10, switches{RestartLoadOnResume: restart})
		client := connect(t, sim)
		client.read(nil)
		client.poll()
		client.stop()
		client.resume(sim)
		equal(t, "polls", client.trace(4), want)
	}
}

func TestLostReplyLeavesAGapAndAStaleGraph(t *testing.T) {
	sim := start(t, 10, switches{})
	first := connect(t, sim)
	first.read(nil)
	sim.DropNextPackage()
	if _, err := first.conn.Call(t.Context(), "DHAPE_GRAPH_ROUNDTRIP", first.ready()); err == nil {
		t.Fatal("the dropped reply arrived")
	}

	second := connect(t, sim)
	contains(t, second.resume(sim), "Subscription TEST is being used by another graph")
	contains(t, second.erase(sim.Subscriptions()[0].ID), "still in use by a running graph")
	equal(t, "graphs", sim.RunningGraphs(), 1)

	sim.ReleaseStale()
	equal(t, "resume", second.resume(sim), "")
	equal(t, "rows left", len(second.drain()), 6)
}

func TestGraphLivesOnOneConnection(t *testing.T) {
	sim := start(t, 10, switches{})
	owner, other := connect(t, sim), connect(t, sim)
	owner.read(nil)
	other.uuid = owner.uuid
	contains(t, other.poll().message, "graph_no_longer_valid")
	contains(t, other.stop(), "graph_no_longer_valid")
	_, message := owner.manage("R", "")
	equal(t, "starting a v6 graph", message, "E: Unexpected graph status (A)")

	owner.read(settings{"subscriptionName": "SECOND"})
	owner.uuid = other.uuid
	contains(t, owner.poll().message, "graph_no_longer_valid")
	equal(t, "graphs", sim.RunningGraphs(), 2)
}

func TestOnlyACompleteLoadRemovesItsSubscription(t *testing.T) {
	for polls, want := range map[int]int{1: 1, 3: 1, 4: 0} {
		sim := start(t, 10, switches{})
		client := connect(t, sim)
		client.read(settings{"action": "Initial Load"})
		client.trace(polls)
		client.stop()
		equal(t, "subscriptions", len(sim.Subscriptions()), want)
	}
}

func TestListEraseExpire(t *testing.T) {
	sim := start(t, 1, switches{})
	client := connect(t, sim)
	list := func(s switches) (pieces []string) {
		sim.SetSwitches(s)
		client.create("com.sap.abap.subscr.reader.v1", "out", settings{"reader": "com.sap.abap.cds.reader"})
		defer client.stop()
		for range 7 {
			if data := client.poll().data; data != "" {
				pieces = append(pieces, data)
			}
		}
		return pieces
	}
	for _, name := range []string{"OLD", "KEPT"} {
		client.read(settings{"subscriptionName": name})
		client.stop()
	}
	sim.Expire("OLD")
	id := sim.Subscriptions()[0].ID
	want := `{"subscriptions":[{"subscriptionID":"` + id + `","description":"KEPT","field1":"I_SALESORDER","field2":"Replication"}]}`
	equal(t, "list", list(switches{}), []string{want})
	pieces := list(switches{SplitListing: true})
	equal(t, "pieces", len(pieces), 3)
	equal(t, "split list", strings.Join(pieces, ""), want)

	contains(t, client.create("com.sap.abap.subscr.eraser.v1", "out", settings{"readerObj": "CDS Views", "cdsSubscrID": id}), "allSubscrID")
	contains(t, client.erase("UNKNOWN"), "E: Subscription UNKNOWN does not exist")
	equal(t, "erase", client.erase(id), "")
	equal(t, "empty list", list(switches{}), []string{`{"subscriptions":[]}`})
	equal(t, "silent list", list(switches{SilentEmptyListing: true}), nil)
	equal(t, "graphs", sim.RunningGraphs(), 0)
}

func TestDefinition(t *testing.T) {
	sim := start(t, 1, switches{})
	client := connect(t, sim)
	define := func(path string, s switches) (status, document string) {
		sim.SetSwitches(s)
		out, _ := client.call("DHAMB_SERVICE_DSET_DEFINITION", rfc.Params{Fields: rfc.Fields{"IV_PATH": rfc.Text(path)}})
		return out.Fields["EV_HTTP_STATUS"].Text, out.Fields["EV_RESULT_JSON"].Text
	}
	status, document := define("/CDS/"+orders, switches{})
	equal(t, "status", status, "200")
	contains(t, document, `{"ABAPDEC":"000002","ABAPLEN":"000015","ABAPTYPE":"CURR","COLUMNDESC":"TotalNetAmount"`)
	contains(t, document, `"REFFIELD":"TransactionCurrency"`)

	_, document = define("/CDS/"+orders, switches{WrappedDefinition: true, ClientInDefinition: true, UpperCaseDefinition: true})
	for _, want := range []string{`"ARRAY":[{"`, `"ABAPTYPE":"CLNT"`, `"COLUMNNAME":"SALESORDER"`} {
		contains(t, document, want)
	}
	_, document = define("/CDS/ZI_WIDE", switches{})
	equal(t, "wide columns", strings.Count(document, "COLUMNNAME"), 400)
	status, _ = define("/CDS/NOTHING", switches{})
	equal(t, "status", status, "404")
}
