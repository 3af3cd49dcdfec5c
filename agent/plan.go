package agent

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

// Plan is what a round would cause in SAP, as far as the state tells.
type Plan struct {
	Entity string `json:"entity"`
	// FullRead says why the entity would be read in full.
	FullRead *string `json:"full_read"`
	// Subscribes tells whether a subscription would be made.
	Subscribes bool `json:"subscribes"`
	// Stopped says why the round would not get that far.
	Stopped *string `json:"stopped"`
}

// Plan tells what a sync would do, and neither calls SAP nor changes the state.
func (a *Agent) Plan(s Selection) (plans []Plan, err error) {
	entities, err := a.selected(s)
	for i := 0; err == nil && i < len(entities); i++ {
		var b binding
		var notes []byte
		e := entities[i]
		err = a.reading(e, func(store *kv.Store) (err error) {
			if b, err = e.binding(store); err == nil {
				notes, err = store.Notes()
			}
			return err
		})
		plans = append(plans, a.plan(e, b, notes))
	}
	return plans, err
}

func (a *Agent) plan(e *Entity, b binding, notes []byte) Plan {
	live, _ := e.Source.Kept(notes)
	p := Plan{Entity: e.Name, FullRead: unlessZero(a.wanted(e, b.state)), Subscribes: !live && e.Settings.Subscribes()}
	if _, polls := e.Source.(source.Polling); polls && p.Subscribes {
		p.Subscribes, p.FullRead = false, cmp.Or(p.FullRead, new("its capture settings have changed"))
	}
	if p.Subscribes && p.FullRead == nil {
		p.FullRead = new("the subscription is new")
	}
	if e.Settings.DeltaOnly && !b.state.Loaded() {
		p.FullRead = new("only if the source cannot subscribe without one; its rows are not kept")
	}
	stop := cmp.Or(e.stopped(b), a.open(e.Connection))
	if stop == nil && p.FullRead != nil {
		stop = a.mayRead(e, b.state)
	}
	if stop != nil {
		p.Stopped = new(stop.Error())
	}
	return p
}

// stopped says why the source would not be asked.
func (e *Entity) stopped(b binding) error {
	switch state := b.state; {
	case state.Dropped:
		return e.isDropped()
	case b.hold != nil:
		return b.hold
	case state.Held && state.Load != nil && state.Load.Ended:
		return errors.New(state.Error)
	}
	return nil
}

func (e *Entity) isDropped() error {
	return fmt.Errorf("the entity is dropped; `spile reload %s` starts it again", e.Name)
}
