package sapsim

const itemsPerOrder = 3

// Lists of equal length that share the topic region pick the same position.
const (
	topicRegion uint64 = iota + 1
	topicChannel
	topicOffice
	topicGroup
	topicTerms
	topicPlace
)

func organization() generator {
	return ofCustomer(topicRegion, oneOf("1010", "1710", "1210", "1720", "1510", "2510", "4110"))
}

func currency() generator {
	return ofCustomer(topicRegion, oneOf("EUR", "USD", "EUR", "USD", "JPY", "EUR", "KWD"))
}

func soldTo(r *row, b []byte) []byte { return appendDigits(b, 10_100_001+r.customer, 10) }

func userName() generator { return code("CB99800", 5, 400) }

func status() generator { return changing(oneOf("C", "B", "A")) }

func note() generator {
	return joined(
		oneOf("Deliver to gate ", "Call first, then use dock ", `Mark as "fragile", bay `, "Rückfrage wegen Größe ",
			"Livraison à l'entrepôt ", "至急お願いします ", `R&D <sample>; shelf A\`),
		between(1, 99))
}

func salesOrderColumns() []Column {
	return []Column{
		key(char("SalesOrder", 10, serial(1))),
		char("SalesOrderType", 4, oneOf("OR", "OR", "OR", "TA", "CBFD", "SO", "KB")),
		char("SalesOrderProcessingType", 1, rarely(5, "P", "V")),
		char("CreatedByUser", 12, userName()),
		char("LastChangedByUser", 12, changing(userName())),
		date("CreationDate", daysAfter(0, 0)),
		typed("CreationTime", "TIMS", 6, officeHours),
		date("LastChangeDate", changeDay),
		longTimestamp("LastChangeDateTime", "TIMESTAMPL", changedAt(6)),
		char("SalesOrganization", 4, organization()),
		char("DistributionChannel", 2, ofCustomer(topicChannel, oneOf("10", "20", "30"))),
		char("OrganizationDivision", 2, oneOf("00", "00", "01", "02")),
		char("SalesGroup", 3, ofCustomer(topicOffice, code("1", 2, 60))),
		char("SalesOffice", 4, ofCustomer(topicOffice, code("10", 2, 20))),
		char("SoldToParty", 10, soldTo),
		char("CustomerGroup", 2, ofCustomer(topicGroup, code("", 2, 12))),
		char("AdditionalCustomerGroup1", 3, ofCustomer(topicGroup, rarely(10, "A01", "A02", "B01"))),
		char("CreditControlArea", 4, ofCustomer(topicRegion, oneOf("A000", "B000"))),
		char("PurchaseOrderByCustomer", 35, sometimes(85, "", joined(oneOf("PO-45", "45000", "Best. ", "REQ/"), code("", 7, 10_000_000)))),
		char("CustomerPurchaseOrderType", 4, rarely(30, "EDI", "MAIL", "TELE", "WEB")),
		date("CustomerPurchaseOrderDate", sometimes(70, "00000000", daysAfter(-10, 0))),
		date("SalesOrderDate", daysAfter(0, 0)),
		char("SDDocumentReason", 3, rarely(8, "001", "002", "004", "105")),
		amount("TotalNetAmount", 15, "TransactionCurrency", changing(number(2, 6, 2, 3))),
		typed("TransactionCurrency", "CUKY", 5, currency()),
		amount("TotalTaxAmount", 13, "TransactionCurrency", changing(sometimes(75, "0.00", number(1, 5, 2, 3)))),
		date("PricingDate", daysAfter(0, 1)),
		decimal("PriceDetnExchangeRate", "DEC", 9, 5, sometimes(15, "1.00000", code("1.0", 4, 10_000))),
		char("SalesOrderCondition", 10, serial(70_001)),
		date("RequestedDeliveryDate", changing(daysAfter(2, 45))),
		char("ShippingCondition", 2, oneOf("01", "02", "10")),
		char("CompleteDeliveryIsDefined", 1, rarely(15, "X")),
		char("DeliveryBlockReason", 2, changing(rarely(3, "01", "02", "08"))),
		char("IncotermsClassification", 3, ofCustomer(topicTerms, oneOf("EXW", "DAP", "FCA", "CIF", "FOB", "DDP"))),
		char("IncotermsLocation1", 70, ofCustomer(topicPlace, oneOf(
			"Hamburg", "Palo Alto", "Rotterdam", "München", "Marseille", "Portland, OR", "São Paulo", "横浜", "Kraków", "Shuwaikh"))),
		date("BillingDocumentDate", changing(sometimes(80, "00000000", daysAfter(5, 60)))),
		char("BillingCompanyCode", 4, organization()),
		char("HeaderBillingBlockReason", 2, changing(rarely(2, "02", "08"))),
		char("CustomerPaymentTerms", 4, ofCustomer(topicTerms, oneOf("0001", "0004", "NT30", "NT45", "NT60"))),
		char("PaymentMethod", 1, rarely(20, "T", "E", "C")),
		typed("FiscalYear", "NUMC", 4, creationYear),
		typed("AdditionalValueDays", "NUMC", 2, sometimes(5, "00", code("", 2, 30))),
		char("ReferenceSDDocument", 10, sometimes(12, "", code("002", 7, 5_000_000))),
		char("OverallSDProcessStatus", 1, status()),
		char("OverallTotalDeliveryStatus", 1, status()),
		char("TotalCreditCheckStatus", 1, changing(rarely(25, "A", "D", "B"))),
		char("OverallSDDocumentRejectionSts", 1, oneOf("A", "A", "A", "A", "C")),
		char("HeaderNote", 80, changing(sometimes(10, "", note()))),
	}
}

func salesOrderItemColumns() []Column {
	item := func(r *row, b []byte) []byte { return appendDigits(b, 10*(1+r.index%itemsPerOrder), 6) }
	return []Column{
		key(char("SalesOrder", 10, serial(1))),
		key(typed("SalesOrderItem", "NUMC", 6, item)),
		char("SalesOrderItemCategory", 4, oneOf("TAN", "TAN", "TAD", "TANN")),
		char("Material", 40, code("TG", 5, 8000)),
		char("SalesOrderItemText", 40, joined(oneOf("Hex bolt M", "Washer, zinc, ", `Pipe 2" x `, "Dichtring Ø "), between(4, 40))),
		char("Plant", 4, organization()),
		char("SoldToParty", 10, soldTo),
		quantity("OrderQuantity", "OrderQuantityUnit", changing(number(1, 3, 3, 0))),
		typed("OrderQuantityUnit", "UNIT", 3, oneOf("ST", "KG", "M", "L")),
		amount("NetAmount", 15, "TransactionCurrency", changing(number(1, 5, 2, 3))),
		typed("TransactionCurrency", "CUKY", 5, currency()),
		date("CreationDate", daysAfter(0, 0)),
		date("LastChangeDate", changeDay),
		char("SalesDocumentRjcnReason", 2, changing(rarely(4, "01", "70"))),
		char("SDProcessStatus", 1, status()),
	}
}
