package sapsim

import (
	"fmt"
	"strings"
)

// metadata is the service's $metadata document. Nothing in it needs escaping.
func (svc service) metadata(switches ODataSwitches) string {
	main := svc.mainSet(switches)
	var schema, container strings.Builder
	main.declareType(&schema)
	abilities := ""
	if svc.odp {
		abilities = ` sap:maxpagesize="2000000000"`
	}
	if svc.tracksChanges() {
		abilities += ` sap:change-tracking="true"`
	}
	main.declareSet(&container, abilities)
	switch {
	case !svc.odp:
		main.declareAssociation(&schema, &container, main, "0..1")
	case svc.tracksChanges():
		links := svc.deltaLinks()
		links.declareType(&schema)
		links.declareSet(&container, "")
		links.declareAssociation(&schema, &container, main, "*")
		for _, f := range []flagFunction{subscribedTo, terminateDeltasFor} {
			fmt.Fprintf(&schema, `<ComplexType Name=%q><Property Name=%q Type="Edm.Boolean" Nullable="false"/></ComplexType>`,
				f.resultType, f.flag)
			fmt.Fprintf(&container, `<FunctionImport Name=%q ReturnType="%s.%s" m:HttpMethod="GET"/>`,
				f.prefix+svc.set, svc.name, f.resultType)
		}
	}
	return fmt.Sprintf(`<edmx:Edmx Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx" xmlns:m=%q`+
		` xmlns:sap="http://www.sap.com/Protocols/SAPData"><edmx:DataServices m:DataServiceVersion="2.0">`+
		`<Schema Namespace=%q xml:lang="en" xmlns="http://schemas.microsoft.com/ado/2008/09/edm">%s`+
		`<EntityContainer Name="%[2]s_Entities" m:IsDefaultEntityContainer="true">%[4]s</EntityContainer>`+
		`</Schema></edmx:DataServices></edmx:Edmx>`, metaSchema, svc.name, schema.String(), container.String())
}

func (set entitySet) qualifiedType() string { return set.namespace + "." + set.typeName }

func (set entitySet) declareType(b *strings.Builder) {
	fmt.Fprintf(b, `<EntityType Name=%q><Key>`, set.typeName)
	for _, p := range set.properties {
		if p.key {
			fmt.Fprintf(b, `<PropertyRef Name=%q/>`, p.name)
		}
	}
	b.WriteString(`</Key>`)
	for _, p := range set.properties {
		p.declare(b)
	}
	if set.navigation != "" {
		fmt.Fprintf(b, `<NavigationProperty Name=%q Relationship="%s.%[1]sLink" FromRole="From" ToRole="To"/>`,
			set.navigation, set.namespace)
	}
	b.WriteString(`</EntityType>`)
}

func (set entitySet) declareSet(b *strings.Builder, abilities string) {
	fmt.Fprintf(b, `<EntitySet Name=%q EntityType=%q sap:creatable="false" sap:updatable="false" sap:deletable="false"%s/>`,
		set.name, set.qualifiedType(), abilities)
}

func (set entitySet) declareAssociation(schema, container *strings.Builder, to entitySet, multiplicity string) {
	fmt.Fprintf(schema, `<Association Name="%sLink"><End Type=%q Multiplicity="1" Role="From"/>`+
		`<End Type=%q Multiplicity=%q Role="To"/></Association>`, set.navigation, set.qualifiedType(), to.qualifiedType(), multiplicity)
	fmt.Fprintf(container, `<AssociationSet Name="%sLinks" Association="%s.%[1]sLink"><End EntitySet=%[3]q Role="From"/>`+
		`<End EntitySet=%q Role="To"/></AssociationSet>`, set.navigation, set.namespace, set.name, to.name)
}

func (p property) declare(b *strings.Builder) {
	fmt.Fprintf(b, `<Property Name=%q Type=%q sap:label=%q`, p.name, p.edm.name(), p.label)
	if p.key {
		b.WriteString(` Nullable="false"`)
	}
	if p.maxLength > 0 {
		fmt.Fprintf(b, ` MaxLength="%d"`, p.maxLength)
	}
	switch p.edm {
	case edmDecimal:
		fmt.Fprintf(b, ` Precision="%d" Scale="%d"`, p.precision, p.scale)
	case edmDate:
		b.WriteString(` Precision="0" sap:display-format="Date"`)
	case edmTime, edmDateTime, edmShortStamp:
		b.WriteString(` Precision="0"`)
	case edmLongStamp:
		b.WriteString(` Precision="7"`)
	}
	if p.unit != "" {
		fmt.Fprintf(b, ` sap:unit=%q`, p.unit)
	}
	if p.semantics != "" {
		fmt.Fprintf(b, ` sap:semantics=%q`, p.semantics)
	}
	b.WriteString(`/>`)
}
