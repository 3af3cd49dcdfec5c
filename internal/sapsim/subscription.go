package sapsim

import (
	"encoding/json"
	"slices"
)

// The actions of the CDS reader.
const (
	actionLoad      = "Initial Load"
	actionReplicate = "Replication"
	actionDelta     = "Delta Load"
)

// Subscription is what the engine remembers of a reader between graphs.
type Subscription struct {
	ID     string `json:"subscriptionID"`
	Name   string `json:"description"`
	Entity string `json:"field1"`
	Action string `json:"field2"`
}

type subscription struct {
	Subscription
	entity *Entity
	// held is set while a graph, live or stale, reads the subscription.
	held bool
	// load is nil once its last row was handed over.
	load    *load
	pending []change
	// prepared counts the empty polls until the subscription has started.
	prepared int
	started  bool
}

// Subscriptions lists the subscriptions, oldest first.
func (s *Server) Subscriptions() []Subscription {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listSubscriptions()
}

func (s *Server) listSubscriptions() []Subscription {
	list := []Subscription{}
	for _, sub := range s.subscriptions {
		list = append(list, sub.Subscription)
	}
	return list
}

// AddForeignSubscription adds a replication that another tool made. It panics
// if there is no such entity.
func (s *Server) AddForeignSubscription(name, entity string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addSubscription(name, s.Entity(entity), actionReplicate)
}

func (s *Server) addSubscription(name string, entity *Entity, action string) *subscription {
	sub := &subscription{
		Subscription: Subscription{ID: s.newID(), Name: name, Entity: entity.name, Action: action},
		entity:       entity,
	}
	s.subscriptions = append(s.subscriptions, sub)
	return sub
}

// Expire drops the named subscription, as the engine does after 30 idle days.
func (s *Server) Expire(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions = slices.DeleteFunc(s.subscriptions, func(sub *subscription) bool { return sub.Name == name })
}

func (s *Server) subscriptionByID(id string) *subscription {
	for _, sub := range s.subscriptions {
		if sub.ID == id {
			return sub
		}
	}
	return nil
}

func (s *Server) erase(id string) {
	s.subscriptions = slices.DeleteFunc(s.subscriptions, func(sub *subscription) bool { return sub.ID == id })
}

// lister hands over one piece of the subscription list for each poll.
type lister struct{ pieces []string }

func (s *Server) newLister(settings config, switches Switches) (operator, error) {
	list := s.listSubscriptions()
	if settings.text("reader") != "com.sap.abap.cds.reader" {
		list = list[:0]
	}
	if len(list) == 0 && switches.SilentEmptyListing {
		return &lister{}, nil
	}
	document, err := json.Marshal(map[string][]Subscription{"subscriptions": list})
	if !switches.SplitListing {
		return &lister{[]string{string(document)}}, err
	}
	text := []rune(string(document))
	l := &lister{}
	for piece := range slices.Chunk(text, len(text)/3+1) {
		l.pieces = append(l.pieces, "", string(piece))
	}
	return l, err
}

func (l *lister) poll(Switches) (delivery, error) {
	if len(l.pieces) == 0 {
		return delivery{}, nil
	}
	piece := l.pieces[0]
	l.pieces = l.pieces[1:]
	return delivery{text: piece}, nil
}

// eraser acts when it is polled, and confirms nothing.
type eraser struct {
	server *Server
	id     string
}

func (s *Server) newEraser(settings config, _ Switches) (operator, error) {
	for _, key := range []string{"readerObj", "allSubscrID", "tablesSubscrID", "cdsSubscrID", "odpSubscrID"} {
		if settings[key] == nil {
			return nil, missingSetting(key)
		}
	}
	return eraser{s, settings.text("cdsSubscrID")}, nil
}

func (e eraser) poll(Switches) (delivery, error) {
	switch sub := e.server.subscriptionByID(e.id); {
	case sub == nil:
		return delivery{}, unknownSubscription(e.id)
	case sub.held:
		return delivery{}, engineError("Subscription " + sub.Name + " is still in use by a running graph")
	}
	e.server.erase(e.id)
	return delivery{}, nil
}

func missingSetting(key string) error {
	return engineError("Configuration " + key + " is missing or invalid")
}
