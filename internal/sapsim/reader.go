package sapsim

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxChunkSize  = 1_000_000
	maxNameLength = 30
)

// reader is the CDS reader operator.
type reader struct {
	server     *Server
	sub        *subscription
	chunkSize  int
	wireformat string
	batches    int
	// portion holds changes that the subscription has already forgotten. They
	// are lost with the graph.
	portion []change
	// announced is set between a bare envelope and the package behind it.
	announced bool
	// ended is set once an Initial Load has signalled its end.
	ended bool
}

func (s *Server) newReader(settings config, switches Switches) (operator, error) {
	r := &reader{server: s, wireformat: settings.text("wireformat")}
	if json.Unmarshal(settings["chunkSize"], &r.chunkSize) != nil || r.chunkSize < 1 || r.chunkSize > maxChunkSize {
		return nil, missingSetting("chunkSize")
	}
	action, name := settings.text("action"), settings.text("cdsname")
	entity := s.Entity(name)
	switch {
	case !slices.Contains([]string{actionLoad, actionReplicate, actionDelta}, action):
		return nil, missingSetting("action")
	case name == "":
		return nil, missingSetting("cdsname")
	case entity == nil:
		return nil, engineError("CDS view " + name + " does not exist")
	case entity.noExtraction:
		return nil, engineError("CDS view " + entity.name + " does not support data extraction")
	case switches.denies(entity):
		return nil, engineError("Not authorized to read CDS view " + entity.name)
	case entity.noChangeCapture && action != actionLoad:
		return nil, engineError("CDS view " + entity.name + " does not support change data capture")
	}
	var err error
	switch settings.text("subscriptionType") {
	case "New":
		r.sub, err = s.subscribe(settings.text("subscriptionName"), entity, action)
	case "Existing":
		r.sub, err = s.resume(settings.text("subscriptionID"), entity, action, switches)
	default:
		err = missingSetting("subscriptionType")
	}
	if err != nil {
		return nil, err
	}
	r.sub.held = true
	return r, nil
}

func (s *Server) subscribe(name string, entity *Entity, action string) (*subscription, error) {
	if name == "" || utf8.RuneCountInString(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, missingSetting("subscriptionName")
	}
	if slices.ContainsFunc(s.subscriptions, func(sub *subscription) bool { return sub.Name == name }) {
		return nil, engineError("Subscription name " + name + " already exists")
	}
	sub := s.addSubscription(name, entity, action)
	if action != actionDelta {
		s.startLoad(sub)
	}
	return sub, nil
}

func (s *Server) resume(id string, entity *Entity, action string, switches Switches) (*subscription, error) {
	sub := s.subscriptionByID(id)
	switch {
	case sub == nil:
		return nil, unknownSubscription(id)
	case sub.entity != entity || sub.Action != action:
		return nil, engineError("Subscription " + sub.Name + " belongs to another CDS view or action")
	case sub.held:
		return nil, engineError("Subscription " + sub.Name + " is being used by another graph")
	}
	if sub.load != nil && switches.RestartLoadOnResume {
		s.startLoad(sub)
	}
	return sub, nil
}

func unknownSubscription(id string) error {
	return engineError("Subscription " + id + " does not exist")
}

func (s *Server) startLoad(sub *subscription) {
	s.fullReads++
	sub.load, sub.pending = sub.entity.snapshot(false), nil
}

// release frees the subscription when the graph ends.
func (r *reader) release() {
	r.sub.held = false
	if r.ended {
		r.server.erase(r.sub.ID)
	}
}

func (r *reader) poll(switches Switches) (delivery, error) {
	sub := r.sub
	switch {
	case r.server.subscriptionByID(sub.ID) == nil:
		return delivery{}, unknownSubscription(sub.ID)
	case sub.prepared < switches.PreparePolls && !sub.started:
		sub.prepared++
		return r.idle(switches), nil
	}
	sub.started = true
	switch {
	case sub.load != nil && sub.load.left > 0:
		return r.pollLoad(switches), nil
	case sub.Action == actionLoad:
		return r.endLoad(switches), nil
	}
	sub.load = nil
	return r.pollChanges(switches), nil
}

func (r *reader) pollLoad(switches Switches) delivery {
	l := r.sub.load
	if l.position > 0 && l.paused < switches.LoadPausePolls {
		l.paused++
		return r.idle(switches)
	}
	if r.announce(switches) {
		return r.deliver(envelope{kind: bareEnvelope})
	}
	rows := l.take(r.chunkSize)
	if l.left == 0 {
		r.sub.load = nil
		r.ended = r.sub.Action == actionLoad && switches.LastBatchOnData && !switches.EndByPortClose
	}
	return r.deliver(envelope{kind: tableEnvelope, rows: rows, last: r.ended})
}

func (r *reader) endLoad(switches Switches) delivery {
	// Only a load without rows is still there at its end.
	if r.sub.load != nil && switches.SilentEmptyLoad {
		return delivery{}
	}
	signalled := r.ended
	r.ended = true
	switch {
	case signalled || switches.EndByPortClose:
		return delivery{closed: switches.EndByPortClose}
	case switches.LastBatchOnData:
		return r.deliver(envelope{kind: tableEnvelope, last: true})
	}
	return r.deliver(envelope{kind: elementEnvelope, last: true})
}

func (r *reader) pollChanges(switches Switches) delivery {
	sub := r.sub
	if len(r.portion) == 0 {
		if len(sub.pending) == 0 && switches.NeverEmpty {
			sub.entity.churn(1)
		}
		r.portion, sub.pending = sub.pending, nil
	}
	if len(r.portion) == 0 {
		if switches.NeverQuiet {
			sub.entity.churn(1)
		}
		return r.idle(switches)
	}
	if r.announce(switches) {
		return r.deliver(envelope{kind: bareEnvelope})
	}
	rows := r.portion[:min(r.chunkSize, len(r.portion))]
	r.portion = r.portion[len(rows):]
	return r.deliver(envelope{kind: tableEnvelope, rows: rows})
}

// announce reports whether a bare envelope is due before the next package.
func (r *reader) announce(switches Switches) bool {
	r.announced = switches.BareEnvelopes && !r.announced
	return r.announced
}

func (r *reader) idle(switches Switches) delivery {
	if switches.IdleLastBatch && r.sub.Action != actionLoad {
		return r.deliver(envelope{kind: elementEnvelope, last: true})
	}
	return delivery{}
}

func (r *reader) deliver(e envelope) delivery {
	e.entity, e.wireformat, e.index = r.sub.entity, r.wireformat, r.batches
	r.batches++
	return delivery{envelope: &e}
}
