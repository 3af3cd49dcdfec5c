package sapsim_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
)

// edgeCell names a cell of ZI_ALLTYPES by row number and column.
type edgeCell struct {
	row    int
	column string
}

func checkEdges(t *testing.T, entity *sapsim.Entity, rows [][]string, want map[edgeCell]string) {
	t.Helper()
	slices.SortFunc(rows, slices.Compare)
	for at, text := range want {
		if got := rows[at.row-1][slices.Index(entity.Columns(), at.column)]; got != text {
			t.Errorf("row %d, %s = %q, want %q", at.row, at.column, got, text)
		}
	}
}

func TestTruthOfEdgeValues(t *testing.T) {
	entity := start(t, 1, switches{}).Entity("ZI_ALLTYPES")
	checkEdges(t, entity, truth(entity), map[edgeCell]string{
		{1, "Date"}: sapsim.Null, {2, "Date"}: sapsim.Null, {3, "Date"}: sapsim.Null, {4, "Date"}: "9999-12-31",
		{1, "Time"}: "24:00:00", {2, "Time"}: "00:00:00", {3, "Time"}: sapsim.Null,
		{1, "Amount"}: "1500", {2, "Amount"}: "1.5", {3, "Amount"}: "15", {4, "Amount"}: "999999999999999",
		{5, "Amount"}: "-0.001", {6, "Amount"}: "0", {1, "Packed"}: "-250.75", {1, "WidePacked"}: "-5",
		{1, "NumericText"}: "000120", {2, "NumericText"}: "  12  ", {1, "Raw"}: "0A00FF00",
		{1, "Text"}: "bolt;M8, \"zinc\"\n", {2, "Text"}: "cut off \uFFFD", {6, "Text"}: "",
		{1, "LongStamp"}: "2026-03-14T09:30:00.123456Z", {1, "UtcStamp"}: "2026-03-14T09:30:00.999999Z",
		{2, "ShortStamp"}: "2026-03-14T09:30:00.000000Z", {6, "ShortStamp"}: sapsim.Null, {6, "UtcStamp"}: sapsim.Null,
		{4, "Float"}: "1.7976931348623157e+308", {6, "Float"}: "0", {4, "Decfloat34N"}: "1E+6144",
	})
}

func TestSpellings(t *testing.T) {
	enhanced := map[edgeCell]string{
		{1, "Amount"}: "15.00", {2, "Date"}: "9999-99-99", {3, "Time"}: "99:99:99.999", {6, "Unit"}: "undefined",
		{2, "ShortStamp"}: "2026-03-14T09:30:00.0000000", {1, "LongStamp"}: "20260314093000.1234567",
	}
	for name, c := range map[string]struct {
		switches     switches
		asked, given string
		want         map[edgeCell]string
	}{
		"iso": {switches{}, isoFormat, isoFormat, map[edgeCell]string{
			{1, "Amount"}: "1500", {2, "Amount"}: "1.500", {3, "Amount"}: "15.00", {3, "Date"}: "2026-02-31",
			{1, "Time"}: "24:00:00", {2, "ShortStamp"}: "20260314093000", {1, "UtcStamp"}: "2026-03-14T09:30:00.9999999",
			{1, "Text"}: "bolt;M8, \"zinc\"\n", {2, "Text"}: "cut off \uFFFD", {1, "ShortText"}: "\U0001F69A",
		}},
		"compact": {switches{CompactValues: true}, isoFormat, isoFormat, map[edgeCell]string{
			{1, "Packed"}: "    250.75-", {4, "Date"}: "99991231", {1, "Date"}: "        ", {1, "Time"}: "240000",
		}},
		"iso timestamps": {switches{ISOPackedTimestamps: true}, isoFormat, isoFormat, map[edgeCell]string{
			{1, "LongStamp"}: "2026-03-14T09:30:00.1234567", {6, "LongStamp"}: "9999-99-99T99:99:99.9999999",
		}},
		"required": {switches{}, "Required Conversions", "Required Conversions", map[edgeCell]string{
			{1, "Amount"}: "15.00", {4, "Date"}: "99991231",
		}},
		"misspelt": {switches{}, strings.ToLower(isoFormat), "Enhanced Format Conversions", enhanced},
		"ignored":  {switches{IgnoreWireformat: true}, isoFormat, "Enhanced Format Conversions", enhanced},
	} {
		t.Run(name, func(t *testing.T) {
			sim := start(t, 1, c.switches)
			client := connect(t, sim)
			client.read(settings{"cdsname": "ZI_ALLTYPES", "chunkSize": "100", "wireformat": c.asked})
			e, rows := parse(t, client.poll().data)
			equal(t, "Wireformat", e.Wireformat, c.given)
			checkEdges(t, sim.Entity("ZI_ALLTYPES"), rows, c.want)
		})
	}
}

func TestEnvelopeSwitches(t *testing.T) {
	for want, s := range map[string]switches{
		`,\n"}`:   {},
		`,\r\n"}`: {CRLF: true},
		`,"}`:     {NoFinalNewline: true},
		",\n\"}":  {RawControlChars: true},
		`"metadata":[{"Field":{"ColumnName":"SalesOrder","IsKeyField":"X"}}`: {},
		`"COLUMNNAME":".INCLUDE"`: {SLTMetadata: true},
	} {
		client := connect(t, start(t, 1, s))
		client.read(nil)
		contains(t, client.poll().data, want)
	}
}

func TestEveryKindIsCarried(t *testing.T) {
	e, _ := parse(t, string(start(t, 1, switches{}).Entity("ZI_ALLTYPES").Changes(1, false).Envelope))
	missing := "CgNDTPIsb8FaeXyp"
	for _, f := range e.Attributes.ABAP.Fields {
		missing = strings.ReplaceAll(missing, f.Kind, "")
	}
	equal(t, "missing kinds", missing, "")
}

func TestReplicaFollowsChurn(t *testing.T) {
	sim := start(t, 30, switches{})
	client := connect(t, sim)
	for _, name := range []string{orders, "I_SALESORDERITEM", "ZI_ALLTYPES", "ZI_WIDE", "ZI_EMPTY"} {
		entity := sim.Entity(name)
		keyColumns := slices.IndexFunc(entity.Definition(), func(c sapsim.Column) bool { return !c.Key })
		apply := func(to map[string][]string, rows [][]string) map[string][]string {
			for _, row := range rows {
				key, last := strings.Join(row[:keyColumns], "/"), len(row)-1
				if to[key] = row[:last]; row[last] == "D" {
					delete(to, key)
				}
			}
			return to
		}
		client.read(settings{"cdsname": name, "subscriptionName": name, "chunkSize": "25"})
		entity.Churn(60)
		replica := apply(map[string][]string{}, client.drain())
		client.stop()

		client.read(settings{"cdsname": name, "action": "Initial Load", "chunkSize": "100"})
		equal(t, name, replica, apply(map[string][]string{}, client.drain()))
		equal(t, name+" rows", []int{entity.Len(), len(truth(entity))}, []int{len(replica), len(replica)})
		client.stop()
	}
}

func TestChangesByKey(t *testing.T) {
	items := start(t, 2, switches{}).Entity("i_salesorderitem")
	before := truth(items)
	equal(t, "update", items.Update("0000000001", "000020"), true)
	equal(t, "delete", items.Delete("0000000002", "000030"), true)
	equal(t, "second delete", items.Delete("0000000002", "000030"), false)
	equal(t, "unknown key", items.Update("0000000001", "000025"), false)
	equal(t, "half a key", items.Update("0000000001"), false)
	equal(t, "new key", items.Insert(), []string{"0000000003", "000010"})

	after := truth(items)
	equal(t, "items", column(after, 1), []string{"000010", "000020", "000030", "000010", "000020", "000010"})
	equal(t, "untouched row", after[0], before[0])
	equal(t, "updated row is unchanged", slices.Equal(after[1], before[1]), false)
}

func TestSeedDecidesTheData(t *testing.T) {
	rows := func(seed uint64) [][]string {
		sim := must(sapsim.Start(sapsim.Options{Seed: seed, Rows: 20}))(t)
		defer sim.Close()
		sim.Entity(orders).Churn(20)
		return truth(sim.Entity(orders))
	}
	equal(t, "same seed", rows(7), rows(7))
	equal(t, "other seed gives the same", slices.EqualFunc(rows(7), rows(8), slices.Equal), false)
}

func TestLargeEntityIsNotHeld(t *testing.T) {
	sim := start(t, 2_000_000_000/3, switches{})
	equal(t, "update", sim.Entity(orders).Update("0500000000"), true)
	client := connect(t, sim)
	client.read(nil)
	equal(t, "polls", client.trace(2), "4 4")
}

func TestRecording(t *testing.T) {
	entity := start(t, 1000, switches{}).Entity(orders)
	equal(t, "columns", len(entity.Columns()), 48)
	for _, sorted := range []bool{true, false} {
		packages := slices.Collect(entity.Load(400, sorted))
		var all [][]string
		size := 0
		for i, p := range packages {
			e, rows := parse(t, string(p.Envelope))
			equal(t, "lastBatch", e.Attributes.Last, i == 3)
			if !e.Attributes.Last {
				equal(t, "body", string(p.Body), e.Body)
			}
			all, size = append(all, rows...), size+len(p.Body)
		}
		equal(t, "sorted", slices.IsSorted(column(all, 0)), sorted)
		equal(t, "keys", slices.Sorted(slices.Values(column(all, 0))), column(truth(entity), 0))
		currencies := slices.Sorted(slices.Values(column(all, slices.Index(entity.Columns(), "TransactionCurrency"))))
		equal(t, "currencies", slices.Compact(currencies), []string{"EUR", "JPY", "KWD", "USD"})
		if size < 280_000 || size > 330_000 {
			t.Errorf("%d bytes a row, want about 300", size/1000)
		}
	}
	for _, newest := range []bool{true, false} {
		_, rows := parse(t, string(entity.Changes(50, newest).Envelope))
		keys := slices.Compact(slices.Sorted(slices.Values(column(rows, 0))))
		equal(t, "different keys", len(keys), 50)
		equal(t, "among the newest", keys[0] > "0000000750", newest)
	}
}

func TestFormerRows(t *testing.T) {
	entity := start(t, 3, switches{}).Entity(orders)
	first := truth(entity)
	entity.Update("0000000001")
	entity.Update("0000000002")
	second := truth(entity)
	entity.Delete("0000000002")
	equal(t, "former rows", sortedRows(slices.Collect(entity.FormerRows())), sortedRows([][]string{first[0], first[1], second[1]}))
}
