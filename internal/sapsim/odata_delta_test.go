package sapsim_test

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"testing"
)

func TestODataPaging(t *testing.T) {
	const gateway = "API_I_SALESORDER_SRV/A_I_SALESORDER" + asJSON
	for _, c := range []struct {
		switches     odataSwitches
		link, prefer string
		sizes        []int
		fullReads    int
	}{
		{odataSwitches{}, ordersObject + asJSON, "", []int{30}, 1},
		{odataSwitches{}, ordersObject + asJSON, trackedByTen, []int{10, 10, 10}, 1},
		{odataSwitches{}, ordersObject + asJSON + "&$top=12", "odata.maxpagesize=10", []int{10, 2}, 0},
		{odataSwitches{EmptyPages: true}, ordersObject + asJSON, trackedByTen, []int{0, 10, 0, 10, 0, 10}, 1},
		{odataSwitches{}, gateway, trackedByTen, []int{30}, 1},
		{odataSwitches{GatewayPaging: true}, gateway, trackedByTen, []int{25, 5}, 1},
	} {
		b := browse(t, c.switches)
		_, sizes, _ := b.follow(c.link, c.prefer)
		equal(t, "sizes of "+c.link, sizes, c.sizes)
		equal(t, "full reads", b.FullReads(), c.fullReads)
	}
}

func TestChangesDuringALoadGoToTheDelta(t *testing.T) {
	b := browse(t, odataSwitches{})
	before := truth(b.orders)
	b.OnPage(func() { b.orders.Churn(10) })
	rows, _, delta := b.follow(ordersObject+asJSON, trackedByTen)
	b.OnPage(nil)
	equal(t, "load", b.decode(ordersObject, rows), before)

	changes, _, _ := b.follow(delta, trackedByTen)
	equal(t, "changes", len(changes), 30)
	for _, change := range changes {
		rows = slices.DeleteFunc(rows, func(r jsonRow) bool { return r.text("SALESORDER") == change.text("SALESORDER") })
		if change.text("ODQ_CHANGEMODE") != "D" {
			rows = append(rows, change)
		} else {
			equal(t, "amount of a delete", change.text("TOTALNETAMOUNT"), "0.000")
		}
	}
	equal(t, "replica", b.decode(ordersObject, rows), truth(b.orders))
}

func TestDeltaRows(t *testing.T) {
	for switches, want := range map[odataSwitches][]string{
		{}:                     {"31 U1", "2 U1", "2 D-1", "3 D-1"},
		{InsertsAsC: true}:     {"31 C1", "2 U1", "2 D-1", "3 D-1"},
		{ZeroCounters: true}:   {"31 U0", "2 U0", "2 D0", "3 D0"},
		{OldImages: true}:      {"31 U1", "2 U-1", "2 U1", "2 D-1", "3 D-1"},
		{OldImagesLast: true}:  {"31 U1", "2 U1", "2 U-1", "2 D-1", "3 D-1"},
		{KeyOnce: true}:        {"31 U1", "2 D-1", "3 D-1"},
		{UnknownDeletes: true}: {"2000000001 D-1", "31 U1", "2 U1", "2 D-1", "3 D-1"},
	} {
		b := browse(t, switches)
		delta := b.subscribe()
		b.orders.Insert()
		b.orders.Update("0000000002")
		b.orders.Delete("0000000002")
		b.orders.Archive("0000000003")
		got, delta := b.changes(delta)
		equal(t, "delta", got, want)
		got, _ = b.changes(delta)
		equal(t, "next delta", got, nil)
	}
}

func TestOldImageHasTheEarlierValues(t *testing.T) {
	b := browse(t, odataSwitches{OldImages: true})
	delta, before := b.subscribe(), truth(b.orders)[:1]
	b.orders.Update("0000000001")
	equal(t, "old image", b.decode(ordersObject, b.page(delta, tracked).Results[:1]), before)
}

func TestTokenAfterAnEmptyDelta(t *testing.T) {
	for _, advances := range []bool{false, true} {
		b := browse(t, odataSwitches{EmptyDeltaAdvancesToken: advances})
		first := b.subscribe()
		_, second := b.changes(first)
		equal(t, "token advanced", first != second, advances)
	}
}

func TestRepeatedToken(t *testing.T) {
	for same, want := range map[bool][]string{false: {"31 U1", "32 U1"}, true: {"31 U1"}} {
		b := browse(t, odataSwitches{RepeatGivesSameRows: same})
		delta := b.subscribe()
		b.orders.Insert()
		_, first := b.changes(delta)
		b.orders.Insert()
		got, second := b.changes(delta)
		equal(t, "rows", got, want)
		equal(t, "same token", first == second, same)
	}
}

func TestOldestTokensExpire(t *testing.T) {
	b := browse(t, odataSwitches{})
	links := []string{b.subscribe()}
	for i := range 1001 {
		b.orders.Insert()
		links = append(links, b.page(links[i], "").Delta)
	}
	equal(t, "status of an old token", b.get(links[1], "").StatusCode, http.StatusBadRequest)
	equal(t, "rows after the oldest kept", len(b.page(links[2], "").Results), 999)
}

func TestLinkSwitches(t *testing.T) {
	const (
		root  = `^http://127\.0\.0\.1:\d+/sap/opu/odata/sap/` + ordersService
		query = `\?\$format=json&sap-client=100`
		token = `'D\d{14}_\d{9}'`
		delta = ordersSet + query + "&!deltatoken=" + token + "$"
	)
	for switches, want := range map[odataSwitches]struct{ next, delta, applied string }{
		{}:                            {"^$", root + delta, tracked},
		{NoPreferenceApplied: true}:   {"^$", root + delta, ""},
		{NoDeltaLink: true}:           {"^$", "^$", tracked},
		{IgnoresTracking: true}:       {"^$", "^$", ""},
		{DeltaLinkAsNext: true}:       {root + delta, "^$", tracked},
		{RelativeLinks: true}:         {"^$", "^" + delta, tracked},
		{DeltaLinkAsNavigation: true}: {"^$", root + "DeltaLinksOf" + ordersSet + `\(` + token + `\)/ChangesAfter` + query + "$", tracked},
		{ForeignHostLinks: true}:      {"^$", `^http://sap-internal\.invalid:8000/.*\?!deltatoken=` + token + "$", tracked},
	} {
		b := browse(t, switches)
		equal(t, "applied", b.get(ordersObject+asJSON, tracked).Header.Get("Preference-Applied"), want.applied)
		p := b.page(ordersObject+asJSON, tracked)
		matches(t, p.Next, want.next)
		matches(t, p.Delta, want.delta)
		equal(t, "one token is listed", len(b.tokens()) == 1, !switches.IgnoresTracking)
	}
}

func TestDeltaLinksOfLeadsToChanges(t *testing.T) {
	b := browse(t, odataSwitches{})
	b.subscribe()
	b.orders.Insert()
	token := b.tokens()[0].text("DeltaToken")
	for _, link := range []string{
		ordersService + "DeltaLinksOf" + ordersSet + "('" + token + "')/ChangesAfter" + asJSON,
		ordersObject + asJSON + "&!deltatoken=" + token,
	} {
		got, _ := b.changes(link)
		equal(t, link, got, []string{"31 U1"})
	}
	tokens := b.tokens()
	equal(t, "initial", []string{tokens[0].text("IsInitialLoad"), tokens[2].text("IsInitialLoad")}, []string{"true", "false"})
	equal(t, "order of CreatedAt", cmp.Compare(tokens[1].text("CreatedAt"), tokens[2].text("CreatedAt")), -1)
}

func TestLosingTokens(t *testing.T) {
	terminate := func(b *browser) {
		matches(b.t, b.get(ordersService+"TerminateDeltasFor"+ordersSet+asJSON, "").text, `"ResultFlag":true`)
	}
	for name, c := range map[string]struct {
		lose           func(*browser)
		status, listed int
		subscribed     bool
	}{
		"expiry":       {func(b *browser) { b.orders.ExpireTokens() }, 0, 0, true},
		"foreign load": {func(b *browser) { b.orders.ForeignInitialLoad() }, http.StatusNotFound, 1, true},
		"second load":  {func(b *browser) { b.subscribe() }, http.StatusGone, 1, true},
		"drop":         {func(b *browser) { b.orders.DropODataSubscription() }, http.StatusInternalServerError, 0, false},
		"terminate":    {terminate, 0, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			b := browse(t, odataSwitches{ExpiredStatus: c.status})
			next := b.page(ordersObject+asJSON, trackedByTen).Next
			_, _, delta := b.follow(next, trackedByTen)
			equal(t, "subscriptions", b.ODataSubscriptions(), []string{ordersObject})
			c.lose(b)
			for _, link := range []string{next, delta} {
				equal(t, link, b.get(link, tracked).StatusCode, cmp.Or(c.status, http.StatusBadRequest))
			}
			equal(t, "listed", len(b.tokens()), c.listed)
			contains(t, b.get(ordersService+"SubscribedTo"+ordersSet+asJSON, "").text, `"SubscribedFlag":`+strconv.FormatBool(c.subscribed))
		})
	}
}
