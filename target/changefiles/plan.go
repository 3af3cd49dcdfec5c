package changefiles

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/spile-agent/spile/record"
)

// plan is a delivery's range and name. It is stored before any of its files is
// written, so that a retry writes the same rows under the same names.
type plan struct {
	// From is zero for an initial load.
	From record.Sequence `json:"from,omitzero"`
	To   record.Sequence `json:"to"`
	// ID is in its files' names, and Load is that of the initial load which it follows.
	ID   string `json:"id"`
	Load string `json:"load"`
	// Stamp is its first __timestamp, in microseconds.
	Stamp int64 `json:"stamp"`
	// Form is what all files of a load share, and Cut all else that decides which rows a file has.
	Form string `json:"form"`
	Cut  string `json:"cut"`
	Done bool   `json:"done,omitempty"`
	// Swept is when files were last removed for their age.
	Swept time.Time `json:"swept,omitzero"`
}

func (p plan) initial() bool { return p.From == record.Sequence{} }

// stampAt gives each change a moment of its own.
func (p plan) stampAt(counter uint64) int64 {
	if p.initial() {
		return p.Stamp
	}
	return p.Stamp + int64(counter-p.From.Counter)
}

func (s *dataset) form() string {
	o := s.Format
	o.Codec = ""
	return fmt.Sprint(o)
}

func (s *dataset) cut() string {
	return fmt.Sprint(s.Table.Schema().Version, s.Format.Codec, s.MaxBytes, s.Grouping)
}

func (s *dataset) save() error {
	notes, err := json.Marshal(s.plan)
	if err != nil {
		return err
	}
	return s.SaveNotes(string(notes))
}

// repeats tells whether the plan would give the same files again.
func (s *dataset) repeats() bool {
	p := s.plan
	_, exactly := s.Table.Journalled(p.From)
	return p.Form == s.form() && p.Cut == s.cut() && (exactly || p.initial() && p.To == s.Table.Sequence())
}

// catchUp repeats a plan that has not ended, where it can, and then makes one for what is left.
func (s *dataset) catchUp() error {
	load, err := s.readMarkers()
	if err != nil {
		return err
	}
	p := &s.plan
	if p.To.Epoch == s.Table.Sequence().Epoch && (p.Done || !p.initial()) && load != p.Load {
		return fmt.Errorf("%s holds another initial load than the one that this state wrote; stop whatever else writes there, and start afresh with `spile resend TARGET`", s.Place(s.Entity))
	}
	if !p.Done && p.initial() && p.ID != "" {
		if err := s.discard(); err != nil {
			return err
		}
	}
	if !p.Done && s.repeats() {
		if err := s.deliver(); err != nil {
			return err
		}
	}
	from := p.From
	if p.Done {
		from = p.To
	}
	id := uuid.Must(uuid.NewV7()).String()
	switch reaches, _ := s.Table.Journalled(from); {
	case !reaches || p.Form != s.form():
		from, p.Load = record.Sequence{}, id
	case from == s.Table.Sequence():
		return nil
	}
	*p = plan{
		From: from, To: s.Table.Sequence(), ID: id, Load: p.Load, Stamp: max(s.Now.UnixMicro(), p.stampAt(p.To.Counter)+1),
		Form: s.form(), Cut: s.cut(), Swept: p.Swept,
	}
	if err := s.save(); err != nil {
		return err
	}
	return s.deliver()
}
