package sapsim

import (
	"slices"
	"strings"
)

// echoInterface describes Z_ECHO, which is no module of SAP's. It has the types
// that a driver must carry and the other functions lack.
func echoInterface() []Parameter {
	pair := structure("IS_PAIR", "ZPAIR", int4Param("NUMBER"), charParam("NAME", 10))
	deep := tableOf("ZT_NOTE", structure("IT_DEEP", "ZNOTE", int4Param("NUMBER"), stringParam("NOTE")))
	return slices.Concat(
		Import.of(charParam("IV_CHAR", 20), stringParam("IV_STRING"), int4Param("IV_INT4"), pair, deep),
		Export.of(charParam("EV_CHAR", 20), stringParam("EV_STRING"), int4Param("EV_INT4"), pair.named("ES_PAIR"), deep.named("ET_DEEP"),
			scalar("EV_XSTRING", kindRawString, 8),
			structure("ES_SAMPLE", "ZSAMPLE",
				scalar("INT8", kindInt8, 8), scalar("FLOAT", kindFloat, 8), scalar("NUMC", kindNumc, 6),
				scalar("DATE", kindDate, 8), scalar("NO_DATE", kindDate, 8), scalar("TIME", kindTime, 6),
				scalar("INT2", kindInt2, 2), scalar("INT1", kindInt1, 1), scalar("RAW", kindRaw, 4),
				Parameter{Name: "PACKED", Kind: kindPacked, Length: 5, Decimals: 2})),
		Tables.of(tableOf("", pair.named("FLAT"))))
}

// echo exports each import under its name with an E, and FLAT in reverse order.
func (c *session) echo(in Arguments) (Arguments, error) {
	out := Arguments{
		Scalars: values{
			"EV_XSTRING": "00FF10", "ES_SAMPLE-INT8": "-9223372036854775808", "ES_SAMPLE-FLOAT": "1.25E+03",
			"ES_SAMPLE-NUMC": "000120", "ES_SAMPLE-DATE": "20260314", "ES_SAMPLE-NO_DATE": "00000000", "ES_SAMPLE-TIME": "081500",
			"ES_SAMPLE-INT2": "-32768", "ES_SAMPLE-INT1": "255", "ES_SAMPLE-RAW": "0A00FF00", "ES_SAMPLE-PACKED": "-250.70",
		},
		Tables: map[string][]values{"ET_DEEP": in.Tables["IT_DEEP"], "FLAT": slices.Clone(in.Tables["FLAT"])},
	}
	slices.Reverse(out.Tables["FLAT"])
	for name, value := range in.Scalars {
		if rest, imported := strings.CutPrefix(name, "I"); imported {
			out.Scalars["E"+rest] = value
		}
	}
	return out, nil
}
