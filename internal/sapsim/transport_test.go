package sapsim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

func cellsByColumn(e *sapsim.Entity) map[string][]string {
	cells, rows := map[string][]string{}, truth(e)
	for i, name := range e.Columns() {
		cells[name] = column(rows, i)
	}
	return cells
}

func TestTransportsKeepOtherCellsAndReachBothPorts(t *testing.T) {
	for name, c := range map[string]struct {
		apply    func(*sapsim.Entity)
		column   string
		position int
		// ddic is empty for a column that keeps its values or is gone.
		ddic string
	}{
		"add":    {func(e *sapsim.Entity) { e.AddColumn(2, "Extra") }, "Extra", 2, "CHAR"},
		"key":    {func(e *sapsim.Entity) { e.AddKeyColumn("Part") }, "Part", 1, "CHAR"},
		"drop":   {func(e *sapsim.Entity) { e.DropColumn("SalesGroup") }, "SalesGroup", -1, ""},
		"move":   {func(e *sapsim.Entity) { e.MoveColumn("SalesGroup", 0) }, "SalesGroup", 0, ""},
		"widen":  {func(e *sapsim.Entity) { e.WidenColumn("SalesOrderType") }, "SalesOrderType", 1, ""},
		"retype": {func(e *sapsim.Entity) { e.RetypeColumn("SalesOrderType") }, "SalesOrderType", 1, "DATS"},
	} {
		t.Run(name, func(t *testing.T) {
			b := browse(t, odataSwitches{})
			delta, want := b.subscribe(), cellsByColumn(b.orders)
			c.apply(b.orders)
			got := cellsByColumn(b.orders)
			equal(t, "position", slices.Index(b.orders.Columns(), c.column), c.position)
			if c.position < 0 {
				delete(want, c.column)
			} else if c.ddic != "" {
				equal(t, "type", b.orders.Definition()[c.position].Type, c.ddic)
				equal(t, "has blanks", slices.Contains(got[c.column], ""), false)
				want[c.column] = got[c.column]
			}
			equal(t, "cells", got, want)
			equal(t, "logged changes", len(b.page(delta, tracked).Results), 0)

			rows, _, _ := b.follow(ordersObject+asJSON, "")
			equal(t, "over OData", b.decode(ordersObject, rows), sortedRows(truth(b.orders)))
			engine := connect(t, b.Server)
			engine.read(nil)
			e, _ := parse(t, engine.poll().data)
			for i, name := range b.orders.Columns() {
				equal(t, "field", e.Attributes.ABAP.Fields[i].Name, strings.ToUpper(name))
			}
			equal(t, "a new key is found", b.orders.Update(b.orders.Insert()...), true)
		})
	}
}

func TestLaterValuesFillAWidenedColumn(t *testing.T) {
	e := start(t, 3, switches{}).Entity("ZI_ALLTYPES")
	e.WidenColumn("ShortText")
	e.WidenColumn("EvenPacked")
	before := cellsByColumn(e)
	e.Update("0000000007")
	after := cellsByColumn(e)
	for name, width := range map[string]int{"ShortText": 40, "EvenPacked": 12} {
		equal(t, "earlier rows", after[name][:6], before[name][:6])
		equal(t, "width of "+name, len(strings.TrimPrefix(after[name][6], "-")), width)
	}
}

func TestRewindLeavesOneOlderToken(t *testing.T) {
	for deltas := range 3 {
		b := browse(t, odataSwitches{})
		link := b.subscribe()
		for range deltas {
			b.orders.Churn(1)
			_, link = b.changes(link)
		}
		_, newest, _ := strings.Cut(link, "'")
		b.orders.RewindTokens()
		tokens := b.tokens()
		equal(t, "tokens", len(tokens), 1)
		equal(t, "is older", tokens[0].text("DeltaToken")[:15] < newest[:15], true)
		contains(t, b.get(link, tracked).text, "unknown or has expired")
	}
}

func TestRetentionEndsOnlyStaleGraphs(t *testing.T) {
	sim := must(sapsim.Start(sapsim.Options{Rows: 1, Retention: time.Millisecond}))(t)
	defer sim.Close()
	live, killed := connect(t, sim), connect(t, sim)
	live.read(settings{"subscriptionName": "LIVE"})
	killed.read(nil)
	killed.conn.Close()
	for deadline := time.Now().Add(time.Minute); sim.RunningGraphs() != 1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d graphs run, want 1", sim.RunningGraphs())
		}
	}
	equal(t, "rows of the live graph", len(live.drain()), 1)
}

func TestSetSystemID(t *testing.T) {
	sim := start(t, 1, switches{})
	sim.SetSystemID("QAS")
	out := must(must(sim.LogOn(sapsim.Client, sapsim.User, sapsim.Password))(t).Call("RFC_SYSTEM_INFO", sapsim.Arguments{}))(t)
	equal(t, "system", out.Scalars["RFCSI_EXPORT-RFCSYSID"], "QAS")
}

func TestUnseenChangesReachNoSubscriber(t *testing.T) {
	b := browse(t, odataSwitches{})
	engine, delta, before := connect(t, b.Server), b.subscribe(), truth(b.orders)
	engine.read(nil)
	engine.drain()
	b.orders.ChurnUnseen(5)
	equal(t, "rows are as before", slices.EqualFunc(truth(b.orders), before, slices.Equal), false)
	b.orders.Churn(1)
	equal(t, "changes over RFC", len(engine.drain()), 1)
	equal(t, "changes over OData", len(b.page(delta, tracked).Results), 1)
}
