package agent

import (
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
		Position: state.Position, Read: state.Read, Owed: !state.Loaded() || state.Owed != "" || s.entity.Settings.Compares() && state.Read == s.recovered,
		Rows: state.Rows, LoadAmongChanges: s.in.loadAmongChanges,
	}
	if load := s.in.load; load != nil {
		standing.Staged, standing.Loading = load.Received, load.Plain
	}
	return standing, failure
}

func (s sourceSide) Notes() ([]byte, error)       { return s.store.Notes() }
func (s sourceSide) SaveNotes(notes []byte) error { return s.store.SaveNotes(notes) }
func (s sourceSide) Adopt() bool                  { return s.request.Adopt }
func (s sourceSide) Waiting(what string)          { s.in.progress(what) }
func (s sourceSide) Warn(message string)          { s.log.Warn(message) }

func (s sourceSide) SetOpen(open bool) error {
	return s.store.Control(func(c *kv.Control) { c.ReadOpen = open })
}

func (s sourceSide) Owe(reason string) error {
	// A full read that is still being applied would clear the reason as it ends.
	_ = s.in.wait()
	return s.store.Control(func(c *kv.Control) { c.Owed = reason })
}
