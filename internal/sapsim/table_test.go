package sapsim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

func tableColumn(table *sapsim.Table, name string) []string {
	return column(slices.Collect(table.Rows()), slices.Index(table.Columns(), name))
}

func TestTruthHasBusinessAmounts(t *testing.T) {
	sim := start(t, 2, switches{})
	items := sim.Table("BSEG")
	for currency, want := range map[string]string{"JPY": "-1550", "KWD": "-1.55", "EUR": "-15.5"} {
		key := append(sim.InsertDocument(currency), "001")
		items.Update(key, sapsim.Row{"WRBTR": "-15.5"})
		i := slices.Index(tableColumn(items, "BELNR"), key[1])
		equal(t, currency, tableColumn(items, "WRBTR")[i], want)
		equal(t, "stored", slices.Collect(items.StoredRows())[i][slices.Index(items.Columns(), "WRBTR")], "-15.5")
	}
	items.Put(sapsim.Row{"BUKRS": "2000", "BELNR": "0", "DMBTR": "0.07"})
	equal(t, "company's currency", tableColumn(items, "DMBTR")[slices.Index(tableColumn(items, "BELNR"), "0")], "7")
	prices := sim.Table("ZPRICE")
	equal(t, "unreachable currency", slices.Collect(prices.Rows()), slices.Collect(prices.StoredRows()))
	equal(t, "own currency", tableColumn(sim.Table("ZALLTYPES"), "AMOUNT")[:3], []string{"1500", "1.5", "15"})
	equal(t, "initial values", slices.Collect(sim.Table("ZALLTYPES").Rows())[5], truth(sim.Entity("ZI_ALLTYPES"))[5])
}

func TestChurnKeepsTablesWhole(t *testing.T) {
	sim := start(t, 30, switches{})
	sim.CreateTable(sapsim.TableSpec{Name: "ZMINE", Columns: []sapsim.Column{
		{Name: "K", Type: "INT4", Length: 10, Key: true}, {Name: "V", Type: "DEC", Length: 5, Decimals: 2}, {Name: "S", Type: "STRG"},
	}})
	for name := range strings.FieldsSeq("VBAK VBAP BKPF BSEG ZALLTYPES ZPLAINTYPES ZGUIDKEY ZLONGKEY ZPRICE ZTASK ZUSER ZI_STAMPED ZMINE") {
		table := sim.Table(name)
		before := fmt.Sprint(slices.Collect(table.Rows()))
		table.Churn(100)
		equal(t, name+" is unchanged", fmt.Sprint(slices.Collect(table.Rows())) == before, false)
		equal(t, name, len(query{table: name, etData: true}.lines(t, sim)), table.Len())
		equal(t, name+" has the new row", table.Get(table.Insert()...) != nil, true)
	}
	for item := range sim.Table("BSEG").Rows() {
		if sim.Table("BKPF").Get(item[:3]...) == nil {
			t.Errorf("item %v has no header", item[:4])
		}
	}
}

func TestWritesLeaveStampsAndChangeDocuments(t *testing.T) {
	sim := start(t, 2, switches{})
	sim.SetClock(time.Date(2026, 7, 1, 22, 30, 0, 0, time.UTC))
	headers, items := sim.Table("VBAK"), sim.Table("VBAP")
	headers.Put(sapsim.Row{"VBELN": "0000000009"})
	r := headers.Get("0000000009")
	equal(t, "stamps", []string{r["ERDAT"], r["AEDAT"], r["ZZCHTIM"][:2], r["UPD_TMSTMP"][:10]}, []string{"20260702", "00000000", "00", "2026070122"})
	sim.Advance(24 * time.Hour)
	headers.Put(sapsim.Row{"VBELN": "0000000009", "LIFSK": "01"})
	r = headers.Get("0000000009")
	equal(t, "dates", r["ERDAT"]+" "+r["AEDAT"], "20260702 20260703")
	items.Delete("0000000001", "20")
	archive := sim.Begin().Direct()
	archive.Delete(headers, "0000000002")
	archive.Commit()
	sim.SetTableSwitches(tableSwitches{CreationNotLogged: true, BlankClientInTabkey: true})
	headers.Insert()
	headers.Delete("0000000009")

	equal(t, "items", query{table: "CDPOS", fields: "CHANGENR TABNAME TABKEY FNAME CHNGIND", etData: true}.lines(t, sim), []string{
		"0000000003|VBAP|1000000000001000020|KEY|D", "0000000001|VBAK|1000000000009|KEY|I",
		"0000000002|VBAK|1000000000009|LIFSK|U", "0000000004|VBAK|   0000000009|KEY|D",
	})
	equal(t, "header", query{table: "CDHDR", fields: "CHANGENR", where: "OBJECTCLAS = 'VERKBELEG' AND UDATE = '20260702'"}.text(t, sim), "0000000001")

	sim.SetTableSwitches(tableSwitches{})
	key := sim.Table("ZLONGKEY").Insert()
	guid := query{table: "CDPOS", fields: "TABKEY", where: "TABNAME = 'ZLONGKEY'"}.text(t, sim)
	equal(t, "long key", sim.Table("CDPOS_UID").Get(guid)["TABKEY"], fmt.Sprintf("100%s%-60s%s", key[0], key[1], key[2]))
}

func TestTriggersDrawTheirSequenceBeforeTheCommit(t *testing.T) {
	sim := start(t, 10, switches{})
	users := sim.Table("ZUSER")
	users.InstallTriggers()
	log := query{table: "ZLOG_ZUSER", fields: "SEQ OP K_MANDT K_USER_ID", etData: true}
	late, lost := sim.Begin(), sim.Begin()
	late.Put(users, sapsim.Row{"USER_ID": "LATE"})
	lost.Delete(users, "U0001")
	users.Put(sapsim.Row{"MANDT": sapsim.OtherClient, "USER_ID": "U0002"})
	equal(t, "before", log.text(t, sim), "3|U|200|U0002")
	equal(t, "uncommitted row", users.Get("LATE"), nil)
	late.Commit()
	lost.Rollback()
	users.Update([]string{"U0001"}, sapsim.Row{"USER_ID": "MOVED"})
	equal(t, "after", log.text(t, sim), "1|I|100|LATE;3|U|200|U0002;4|D|100|U0001;5|U|100|MOVED")
	users.PruneLog(4)
	users.DropTriggers()
	users.Delete("MOVED")
	equal(t, "pruned", log.text(t, sim), "5|U|100|MOVED")
	equal(t, "sequence", users.LogSequence(), 5)
}

func TestJoinViewFollowsItsTables(t *testing.T) {
	sim := start(t, 10, switches{})
	view := sim.Table("ZV_TASK")
	sim.Table("ZTASK").Put(sapsim.Row{"TASK_ID": "T", "USER_ID": "NEW"})
	equal(t, "no user", []string{view.Get("T")["USER_ID"], view.Get("T")["USER_NAME"]}, []string{"NEW", ""})
	sim.Table("ZUSER").Put(sapsim.Row{"USER_ID": "NEW", "USER_NAME": "Ada"})
	equal(t, "user", view.Get("T")["USER_NAME"], "Ada")
}

func TestCatalogues(t *testing.T) {
	sim := start(t, 1, switches{})
	search := query{table: "DD02V", fields: "TABNAME TABCLASS CLIDEP", where: "TABNAME LIKE '%VBAK' AND DDLANGUAGE = 'E'", etData: true}
	equal(t, "tables", search.text(t, sim), "VBAK|TRANSP|X")
	sim.Table("VBAK").InstallTriggers()
	equal(t, "with a new one", search.text(t, sim), "VBAK|TRANSP|X;ZLOG_VBAK|TRANSP|")
	for want, q := range map[string]query{
		"A":                          {table: "DD02L", fields: "AS4LOCAL", where: "TABNAME = 'T001'"},
		"Tabelle T001;Company Codes": {table: "DD02T", fields: "DDTEXT", where: "TABNAME = 'T001'"},
		"ZVORDER":                    {table: "DDLDEPENDENCY", fields: "OBJECTNAME", where: "DDLNAME = 'ZI_ORDER' AND OBJECTTYPE = 'VIEW'"},
		"'LastChangeDateTime'":       {table: "DDHEADANNO", fields: "VALUE", where: "NAME LIKE '%BYELEMENT.NAME'", etData: true},
		"CET":                        {table: "TTZCU", fields: "TZONESYS"},
	} {
		equal(t, q.table, q.text(t, sim), want)
	}
}

func TestClockEndsSummerTime(t *testing.T) {
	sim := start(t, 1, switches{})
	session := logOn(t, sim)
	sim.SetClock(time.Date(2026, 10, 25, 0, 5, 0, 0, time.UTC))
	for _, summer := range []string{"X", ""} {
		info := must(session.Call("RFC_SYSTEM_INFO", sapsim.Arguments{}))(t).Scalars
		clock := must(session.Call("BDL_GET_CENTRAL_TIMESTAMP", sapsim.Arguments{}))(t).Scalars
		equal(t, "clock", []string{info["RFCSI_EXPORT-RFCTZONE"], info["RFCSI_EXPORT-RFCDAYST"], clock["TAG"], clock["UHRZEIT"][:3]},
			[]string{"  3600", summer, "20261025", "020"})
		sim.Advance(time.Hour)
	}
	sim.SetTableSwitches(tableSwitches{NoClock: true})
	_, err := session.Interface("BDL_GET_CENTRAL_TIMESTAMP")
	equal(t, "removed", err, error(sapsim.Exception("FU_NOT_FOUND")))
}

func TestLoadCSVRefusesWhatDoesNotFit(t *testing.T) {
	table := start(t, 1, switches{}).Table("TCURX")
	contains(t, fmt.Sprint(table.LoadCSV(strings.NewReader("JPY,0\nXXX,256\n"), "")), `row 2: "256" does not fit CURRDEC`)
	equal(t, "earlier rows", table.Get("KWD")["CURRDEC"], "3")
}
