package odata

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/parquetw"
	"github.com/spile-agent/spile/source"
)

// describe spells each column of a set with its Parquet type, and * before a key.
func describe(document, name string) (string, error) {
	m, err := parseMetadata(bufio.NewReader(strings.NewReader(document)))
	if err != nil {
		return "", err
	}
	set, err := m.entitySet(name)
	if err != nil {
		return "", err
	}
	if _, err := set.schema(source.Settings{}); err != nil {
		return "", err
	}
	fields, err := set.fields(source.Settings{})
	var columns []string
	for _, f := range fields {
		columns = append(columns, strings.TrimSpace(fmt.Sprint(map[bool]string{true: "*"}[f.Key], f.Name, " ", parquetw.TypeName(f.Type), " ", f.Amount)))
	}
	return strings.Join(columns, "; "), err
}

// The sample is a real system's reply, and is not part of the project.
func TestARealGatewaysTypes(t *testing.T) {
	document, err := os.ReadFile("../../../shared/samples/gateway-alltypes.metadata.xml")
	if err != nil {
		t.Skip(err)
	}
	for set, want := range map[string]string{
		"ZDATA_TYPESet": "*Zchar STRING; Zint1 INT32; Zint2 INT32; Zdec16 DOUBLE; Zdec34 DECIMAL(16,6); Zfloat DOUBLE; Znumc STRING; Zcuky STRING; " +
			"Zcurr DECIMAL(14,3) as sent; Ztime STRING; Zdate TIMESTAMP(micros, UTC); Zraw BYTE_ARRAY; Zdec DECIMAL(13,3); Zaccp STRING; Zlang STRING; " +
			"Zquan DECIMAL(17,6); Zunit STRING; Zint4 INT32; Zlraw BYTE_ARRAY",
		"zdata_type_test_dd": "*zchar STRING; zint1 INT32; zint2 INT32; zdec16 DOUBLE; zdec34 DOUBLE; zfloat DOUBLE; znumc STRING; zcuky STRING; " +
			"zcurr DECIMAL(14,3) as sent; ztime STRING; zdate DATE; zraw BYTE_ARRAY; zdec DECIMAL(13,3); zaccp STRING; zlang STRING; " +
			"zquan DECIMAL(16,6); zunit STRING; zint4 INT32; zlraw BYTE_ARRAY",
	} {
		got, err := describe(string(document), set)
		fixture.Check(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", set, diff)
		}
	}
}

const service1 = `<edmx:Edmx Version="1.0" xmlns:edmx="e" xmlns:sap="s"><edmx:DataServices><Schema Namespace="N" Alias="A">
<EntityType Name="Base"><Key><PropertyRef Name="Id"/><PropertyRef Name="ODQ_CHANGEMODE"/></Key>
 <Property Name="Id" Type="Edm.Guid"/><Property Name="ODQ_CHANGEMODE" Type="Edm.String"/></EntityType>
<EntityType Name="T" BaseType="A.Base"><Property Name="Price" Type="N.Money"/><Property Name="Open" Type="Edm.Boolean"/></EntityType>
<ComplexType Name="Money"><Property Name="Value" Type="Edm.Decimal" Precision="33" Scale="3" sap:unit="In"/>
 <Property Name="In" Type="Edm.String" MaxLength="Max" sap:semantics="currency-code"/></ComplexType>
<EntityContainer><EntitySet Name="Set" EntityType="N.T"/></EntityContainer></Schema></edmx:DataServices></edmx:Edmx>`

func TestMetadata(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"", "", "*Id BYTE_ARRAY; Price_Value DECIMAL(33,3) as sent; Price_In STRING; Open BOOLEAN"},
		{`Type="Edm.Guid"`, `Type="Edm.Decimal" sap:aggregation-role="measure"`, "the service's key holds measures"},
		{`<Property Name="Price" Type="N.Money"/>`, `<Key><PropertyRef Name="Open"/></Key>`, "the service's key holds measures"},
		{`"Edm.Boolean"`, `"Edm.Stream"`, `Open has the type "Edm.Stream"`},
		{`"Edm.String" MaxLength`, `"N.Money" MaxLength`, "holds itself"},
		{`"N.Money"`, `"N.Other"`, "lacks the type N.Other"},
		{`Name="Set"`, `Name="Other"`, `no entity set "Set"; it has Other`},
		{`Version="1.0"`, `Version="4.0"`, "OData v4"},
		{"</edmx:Edmx>", "", "cut off"},
		{service1, "<html><head><title>Logon</title></head></html>", `an HTML page titled "Logon"`},
	} {
		got, err := describe(strings.Replace(service1, c.from, c.to, 1), "Set")
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: %q, %v; want %q", c.to, got, err, c.want)
		}
	}
}
