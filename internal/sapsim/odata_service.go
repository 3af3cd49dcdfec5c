package sapsim

import (
	"maps"
	"slices"
	"strings"
)

const (
	catalogueSet = "ServiceCollection"
	deltaLinksOf = "DeltaLinksOf"
	changesAfter = "ChangesAfter"
)

// service is an OData service around one entity.
type service struct {
	name, set string
	entity    *Entity
	// columns are the entity's when the request came.
	columns []Column
	// odp tells a generated ODP service from an ordinary Gateway one.
	odp bool
}

// entitySet describes the rows of a feed.
type entitySet struct {
	namespace, name, typeName string
	properties                []property
	// navigation, if set, is a property that leads to the service's main set.
	navigation string
}

// flagFunction is a function import of an ODP service, which returns one flag.
type flagFunction struct{ prefix, resultType, flag string }

var (
	subscribedTo       = flagFunction{"SubscribedTo", "ChangeTrackingDetails", "SubscribedFlag"}
	terminateDeltasFor = flagFunction{"TerminateDeltasFor", "SubscriptionTerminationDetails", "ResultFlag"}
)

func (s *Server) services() (all []service) {
	add := func(e *Entity, object string, odp bool) {
		name, set, _ := strings.Cut(object, "/")
		all = append(all, service{name, set, e, e.columns(), odp})
	}
	for _, name := range slices.Sorted(maps.Keys(s.entities)) {
		e := s.entities[name]
		if !e.noExtraction {
			add(e, e.ODataObject(), true)
		}
		if !e.noKey {
			add(e, e.GatewayObject(), false)
		}
	}
	return all
}

func (svc service) path() string { return servicesPath + "/" + svc.name + "/" }

func (svc service) tracksChanges() bool { return svc.odp && !svc.entity.noChangeCapture }

// hasQueueColumns holds also for a view without a key, which is modelled on a
// BW cube: its key lists every property, these two included.
func (svc service) hasQueueColumns() bool { return svc.tracksChanges() || svc.entity.noKey }

// tokenInPath reads the token in DeltaLinksOf<Set>('token')/ChangesAfter.
func (svc service) tokenInPath(resource string) (string, bool) {
	rest, starts := strings.CutPrefix(resource, deltaLinksOf+svc.set+"('")
	token, ends := strings.CutSuffix(rest, "')/"+changesAfter)
	return token, starts && ends
}

// mainSet has a property for each of the entity's columns, in their order, and
// then any queue columns.
func (svc service) mainSet(switches ODataSwitches) entitySet {
	set := entitySet{namespace: svc.name, name: svc.set, typeName: svc.set}
	if !svc.odp {
		set.typeName, set.navigation = svc.set+"Type", "to_Predecessor"
	}
	for i := range svc.columns {
		set.properties = append(set.properties, newProperty(&svc.columns[i], svc.odp, switches))
	}
	if svc.hasQueueColumns() {
		set.properties = append(set.properties,
			property{name: "ODQ_CHANGEMODE", label: "Change Mode", edm: edmString, maxLength: 1, semantics: "change-mode"},
			property{name: "ODQ_ENTITYCNTR", label: "Entity Counter", edm: edmDecimal, precision: 37, semantics: "entity-counter"})
	}
	if svc.entity.noKey {
		for i := range set.properties {
			set.properties[i].key = true
		}
	}
	return set
}

func (svc service) deltaLinks() entitySet {
	name := deltaLinksOf + svc.set
	return entitySet{namespace: svc.name, name: name, typeName: name, navigation: changesAfter, properties: []property{
		{name: "DeltaToken", label: "Delta Token", edm: edmString, key: true},
		{name: "CreatedAt", label: "Created At", edm: edmDateTime},
		{name: "IsInitialLoad", label: "Initial Load", edm: edmBoolean},
	}}
}

func catalogue() entitySet {
	set := entitySet{namespace: "CATALOGSERVICE", name: catalogueSet, typeName: "Service"}
	for _, name := range []string{"ID", "TechnicalServiceName", "Title", "Description", "ServiceUrl"} {
		set.properties = append(set.properties, property{name: name, edm: edmString, key: name == "ID"})
	}
	return set
}
