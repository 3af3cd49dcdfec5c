package agent

import (
	"cmp"
	"fmt"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/source"
)

// sourceSide is the [source.Round] of a round.
type sourceSide struct {
	*round
	in *intake
}

func (s sourceSide) Wait() (source.Standing, error) {
	failure := s.in.wait()
	state, err := s.store.State()
	if err != nil {
		return source.Standing{}, err
	}
	standing := source.Standing{
		Read: state.Read, Owed: !state.Loaded() || state.Owed != "", Reload: state.Reload,
		Rows: state.Rows, LoadAmongChanges: s.in.loadAmongChanges,
	}
	state.ReadOpen = false // this round has opened it
	standing.Wanted = standing.Owed || !s.readFresh && s.agent.wanted(s.entity, state) != ""
	if standing.Position, err = s.seal.openPosition(state.Position); err != nil {
		return standing, fmt.Errorf("the stored position: %w", err)
	}
	if state.Load != nil && !state.Load.Ended {
		standing.Staging = state.Load.Read
	}
	if load := s.in.load; load != nil {
		standing.Staged, standing.Loading = load.Received, load.Plain
	}
	return standing, failure
}

func (s sourceSide) Notes() ([]byte, error)       { return s.store.Notes() }
func (s sourceSide) SaveNotes(notes []byte) error { return s.store.SaveNotes(notes) }
func (s sourceSide) Waiting(what string)          { s.in.progress(what) }
func (s sourceSide) Warn(message string)          { s.log.Warn(message) }

func (s sourceSide) Request() source.Request {
	return source.Request{Task: s.task, Adopt: s.request.Adopt}
}

func (s sourceSide) StartFullRead() error {
	// A full read that is still being applied would take this one's start for its own.
	if err := s.in.wait(); err != nil {
		return err
	}
	return s.startFullRead()
}

func (s sourceSide) Spare() (func(), error) { return s.agent.reserve(s.entity.Connection) }

func (s sourceSide) SetOpen(open bool) error {
	return s.store.Control(func(c *kv.Control) { c.ReadOpen = open })
}

func (s sourceSide) Owe(reason string) error {
	// A full read that is still being applied would clear the reason as it ends.
	_ = s.in.wait()
	s.owedAgain = true
	return s.store.Control(func(c *kv.Control) { c.Owed = cmp.Or(c.Owed, reason) })
}
