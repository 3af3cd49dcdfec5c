package sapsim

import (
	"fmt"
	"slices"
)

// The tables here have some of the columns of SAP's, as recalled. Columns that
// start with ZZ are invented.

func salesTables(orders int) []TableSpec {
	document := key(char("VBELN", 10, serial(1)))
	currency := typed("WAERK", "CUKY", 5, perDocument("EUR", "JPY", "USD", "KWD", "EUR"))
	value := amount("NETWR", 15, "WAERK", changing(number(1, 6, 2, 5)))
	created, never := daysAfter(0, 0), oneOf("00000000")
	return []TableSpec{
		{
			Name: "VBAK", Description: "Sales Document: Header Data", seeded: orders, ChangeClass: "VERKBELEG",
			Stamps:  Stamps{CreatedOn: "ERDAT", CreatedAt: "ERZET", ChangedOn: "AEDAT", WrittenOn: "ZZCHDAT", WrittenAt: "ZZCHTIM", Timestamp: "UPD_TMSTMP"},
			churned: []string{"NETWR", "BSTNK", "LIFSK"},
			Columns: []Column{
				clientKey("MANDT"), document, date("ERDAT", created), typed("ERZET", "TIMS", 6, officeHours), char("ERNAM", 12, code("CLERK", 2, 40)),
				char("AUART", 4, oneOf("TA", "SO", "RE")), char("VKORG", 4, oneOf("1000", "2000", "3000")),
				char("KUNNR", 10, ofCustomer(1, code("00001", 5, customers))), value, currency,
				char("BSTNK", 20, changing(code("PO-", 8, 100_000_000))), char("LIFSK", 2, changing(rarely(10, "01", "02"))),
				date("AEDAT", sometimes(30, "00000000", created)), date("ZZCHDAT", created), typed("ZZCHTIM", "TIMS", 6, officeHours),
				longTimestamp("UPD_TMSTMP", "TIMESTAMPL", changedAt(7)),
			},
		},
		{
			Name: "VBAP", Description: "Sales Document: Item Data", seeded: itemsPerOrder * orders, perOrder: itemsPerOrder, ChangeClass: "VERKBELEG",
			Stamps:  Stamps{CreatedOn: "ERDAT", CreatedAt: "ERZET", ChangedOn: "AEDAT"},
			churned: []string{"NETWR", "KWMENG", "ARKTX"},
			Columns: []Column{
				clientKey("MANDT"), document, key(typed("POSNR", "NUMC", 6, itemNumber(10, 6))), char("MATNR", 18, code("MAT-", 5, 5000)),
				char("ARKTX", 40, changing(code("Part ", 6, 1_000_000))), char("WERKS", 4, oneOf("1000", "1100", "2000")),
				quantity("KWMENG", "VRKME", changing(number(1, 4, 3, 0))), typed("VRKME", "UNIT", 3, oneOf("ST", "KG")), value, currency,
				date("ERDAT", created), typed("ERZET", "TIMS", 6, officeHours), date("AEDAT", never),
			},
		},
	}
}

// perDocument takes the choices in turn, so that a few documents have them all.
func perDocument(choices ...string) generator {
	return func(r *row, b []byte) []byte { return append(b, choices[r.order%len(choices)]...) }
}

func itemNumber(step, width int) generator {
	return func(r *row, b []byte) []byte { return appendDigits(b, step*(1+r.index%itemsPerOrder), width) }
}

func accountingTables(documents int) []TableSpec {
	header := []Column{
		clientKey("MANDT"), key(char("BUKRS", 4, perDocument("1000", "2000", "3000"))),
		key(char("BELNR", 10, serial(100_000_001))), key(typed("GJAHR", "NUMC", 4, creationYear)),
	}
	item := slices.Concat(header, []Column{
		key(typed("BUZEI", "NUMC", 3, itemNumber(1, 3))), char("BSCHL", 2, oneOf("40", "50", "01", "31")), char("SHKZG", 1, oneOf("S", "H")),
		amount("DMBTR", 13, "T001-WAERS", number(1, 6, 2, 0)), amount("WRBTR", 13, "BKPF-WAERS", number(1, 6, 2, 0)),
		char("HKONT", 10, code("0000", 6, 900)), char("KUNNR", 10, sometimes(30, "", code("00001", 5, customers))),
		date("AUGDT", changing(sometimes(50, "00000000", daysAfter(0, 0)))), char("ZUONR", 18, changing(code("A", 9, 1_000_000_000))),
		char("SGTXT", 50, changing(code("Posting ", 6, 1_000_000))),
	})
	for n := 1; n <= 10; n++ {
		item = append(item, char(fmt.Sprintf("ZZTEXT%02d", n), 50, sometimes(20, "", code("Note ", 4, 10_000))))
	}
	post := func(tx *Tx) { tx.insertDocument("") }
	return []TableSpec{
		{
			Name: "BKPF", Description: "Accounting Document Header", seeded: documents, ChangeClass: "BELEG", objectKeys: len(header),
			Stamps:  Stamps{CreatedOn: "CPUDT", CreatedAt: "CPUTM", ChangedOn: "AEDAT"},
			churned: []string{"BKTXT"}, insert: post, cascade: (*Tx).removeItems,
			Columns: slices.Concat(header, []Column{
				char("BLART", 2, oneOf("SA", "DR", "KR")), date("BUDAT", daysAfter(0, 0)), date("CPUDT", daysAfter(0, 0)),
				typed("CPUTM", "TIMS", 6, officeHours), date("AEDAT", oneOf("00000000")), char("USNAM", 12, code("CLERK", 2, 40)),
				char("BKTXT", 25, changing(code("Document ", 6, 1_000_000))), typed("WAERS", "CUKY", 5, perDocument("JPY", "KWD", "EUR", "USD", "HUF")),
			}),
		},
		{
			Name: "BSEG", Description: "Accounting Document Segment", seeded: itemsPerOrder * documents, perOrder: itemsPerOrder,
			ChangeClass: "BELEG", objectKeys: len(header), churned: []string{"AUGDT", "ZUONR", "SGTXT"}, insert: post, Columns: item,
		},
		{
			Name: "T001", Description: "Company Codes",
			Columns: []Column{clientKey("MANDT"), key(plain("BUKRS", 4)), plain("BUTXT", 25), typed("WAERS", "CUKY", 5, nil)},
			derive: fixedRows(
				Row{"BUKRS": "1000", "BUTXT": "Hamburg", "WAERS": "EUR"}, Row{"BUKRS": "2000", "BUTXT": "Osaka", "WAERS": "JPY"},
				Row{"BUKRS": "3000", "BUTXT": "Kuwait", "WAERS": "KWD"}, Row{"MANDT": OtherClient, "BUKRS": "1000", "WAERS": "JPY"}),
		},
	}
}

// InsertDocument posts a row of BKPF and three of BSEG, and returns the header's
// key. An empty currency is chosen by the simulator.
func (s *Server) InsertDocument(currency string) (key []string) {
	s.db.atOnce(func(tx *Tx) { key = tx.insertDocument(currency) })
	return key
}

// InsertDocument is [Server.InsertDocument] within the transaction.
func (tx *Tx) InsertDocument(currency string) (key []string) {
	defer tx.db.lock()()
	return tx.insertDocument(currency)
}

func (tx *Tx) insertDocument(currency string) (key []string) {
	headers, items := tx.db.tables["BKPF"], tx.db.tables["BSEG"]
	header := headers.nextRow()
	if currency != "" {
		header["WAERS"] = currency
	}
	tx.put(headers, header)
	for range itemsPerOrder {
		tx.put(items, items.nextRow())
	}
	return headers.keyOf(headers.merge("", header))
}

func (tx *Tx) removeItems(header storedRow) {
	items, key := tx.db.tables["BSEG"], tx.db.tables["BKPF"].keyOf(header)
	for n := 1; n <= itemsPerOrder; n++ {
		tx.remove(items, items.withKey(append(key, fmt.Sprint(n))))
	}
}

func customizingTables() []TableSpec {
	var decimals []Row
	for currency, n := range (values{"JPY": "0", "HUF": "0", "IDR": "0", "TWD": "0", "COP": "0", "KRW": "0", "KWD": "3", "BHD": "3", "USDN": "5"}) {
		decimals = append(decimals, Row{"CURRKEY": currency, "CURRDEC": n})
	}
	return []TableSpec{
		{Name: "TCURX", Description: "Decimal Places in Currencies", derive: fixedRows(decimals...), Columns: []Column{
			key(typed("CURRKEY", "CUKY", 5, nil)), typed("CURRDEC", "INT1", 3, nil),
		}},
		{Name: "TCURR", Description: "Exchange Rates", Columns: []Column{
			clientKey("MANDT"), key(plain("KURST", 4)), key(typed("FCURR", "CUKY", 5, nil)), key(typed("TCURR", "CUKY", 5, nil)), key(plain("GDATU", 8)),
			decimal("UKURS", "DEC", 9, 5, nil), decimal("FFACT", "DEC", 9, 0, nil), decimal("TFACT", "DEC", 9, 0, nil),
		}},
		{Name: "TTZCU", Description: "Customizing time zones", derive: fixedRows(Row{"TZONESYS": "CET", "TZONEDEF": "CET", "FLAGACTIVE": "X"}), Columns: []Column{
			clientKey("CLIENT"), plain("TZONESYS", 6), plain("TZONEDEF", 6), plain("FLAGACTIVE", 1),
		}},
	}
}
