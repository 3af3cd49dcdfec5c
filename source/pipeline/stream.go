package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/envelope"
)

// The reader's actions.
const (
	replication = "Replication"
	initialLoad = "Initial Load"
	deltaLoad   = "Delta Load"
)

const (
	// overtime is how many round limits a round may last in search of an empty poll.
	overtime = 3
	// An envelope with no rows may stand between two packages. So many in a row
	// are SAP's way of having nothing.
	idleEnvelopes = 3
)

type readerConfig struct {
	Type       string `json:"subscriptionType"`
	Name       string `json:"subscriptionName,omitempty"`
	ID         string `json:"subscriptionID,omitempty"`
	Object     string `json:"cdsname"`
	Action     string `json:"action"`
	ChunkSize  int    `json:"chunkSize"`
	Wireformat string `json:"wireformat"`
}

func (c readerConfig) operator() operator {
	c.Wireformat = envelope.Wireformat
	data, _ := json.Marshal(c) // text and numbers always have a JSON form
	return operator{readOperator, "outMessageData", "message", data}
}

// runReader runs a graph that reads the entity.
func (r *reader) runReader(s session, config readerConfig, use func(*graph) error) error {
	width := 0
	for _, c := range r.definition {
		width += c.Width()
	}
	config.Object, config.ChunkSize = r.Object, r.RowsPerPackage(width)
	return s.run(config.operator(), use)
}

// hand spills a package with all that decoding it needs.
func (r *reader) hand(h source.Header, data []byte) (err error) {
	h.Format = envelope.Format
	if h.Context, err = json.Marshal(envelope.Context{Definition: r.definition, Plain: h.Phase == source.Load}); err != nil {
		return err
	}
	return r.put(source.Package{Header: h, Data: data})
}

// waitForSAP pauses while SAP prepares a package that must come.
func (r *reader) waitForSAP(ctx context.Context, since time.Time) error {
	r.Waiting("SAP is preparing " + r.Object)
	if time.Since(since) > r.PrepareTimeout {
		return fmt.Errorf("SAP sent nothing for %v; look at its extraction jobs in DHCDCMON and SLG1 (object DHCDC), or raise prepare_timeout", r.PrepareTimeout)
	}
	pause(ctx, time.Since(since))
	return nil
}

// stream is one graph on a replication subscription. It has no end of its own,
// and ending it anywhere but at an empty poll can lose changes.
type stream struct {
	*reader
	header   source.Header
	onAnswer func() error // runs when the engine first answers a poll

	answered   bool      // the engine has taken the subscription
	preparing  bool      // a new subscription has brought no rows yet
	probed     bool      // the look at whether the entity is empty has been taken
	mayBeEmpty bool      // and it told nothing
	rowless    int       // polls in a row that brought an envelope and no rows
	heard      time.Time // when rows last came
	started    time.Time // when the round limit began to count
	stopBy     time.Time // set once the round is asked to stop
}

func (s *stream) run(ctx context.Context, config readerConfig) error {
	if err := s.SetOpen(true); err != nil {
		return err
	}
	s.preparing, s.heard, s.started = s.header.Phase == source.Stream, time.Now(), time.Now()
	ended := false
	err := s.runReader(s.session, config, func(g *graph) (err error) {
		for !ended && err == nil {
			var empty bool
			if empty, err = s.poll(g); err == nil {
				ended, err = s.next(ctx, empty)
			}
		}
		if err == nil {
			err = s.end()
		}
		ended = err == nil
		return err
	})
	if ended || s.refused(err) {
		return errors.Join(err, s.SetOpen(false))
	}
	return err
}

// refused tells whether the engine turned the graph down before it handed anything over.
func (s *stream) refused(err error) bool {
	return !s.answered && is[*engineError](err)
}

// end notes what the stream leaves in doubt.
func (s *stream) end() error {
	if standing, _ := s.Wait(); standing.LoadAmongChanges {
		return s.Owe(loadGoesOn)
	}
	return nil
}

// poll spills what one roundtrip brings, and tells whether SAP had nothing to hand over.
func (s *stream) poll(g *graph) (empty bool, err error) {
	reply, pollErr := g.poll()
	if !s.answered && (pollErr == nil || reply.packages != nil) {
		if s.answered = true; s.onAnswer != nil {
			if err := s.onAnswer(); err != nil {
				return false, err
			}
		}
	}
	empty = true
	for _, text := range reply.packages {
		data := []byte(text)
		if err := s.hand(s.header, data); err != nil {
			return false, err
		}
		// lastBatch ends nothing here: some systems send it on every idle poll.
		rows, idle := envelope.Peek(data)
		if s.rowless++; rows {
			s.heardRows()
		}
		empty = empty && !rows && (idle || s.rowless >= idleEnvelopes)
	}
	if reply.packages == nil {
		s.rowless = 0
	}
	if pollErr == nil && reply.closed {
		return false, errors.New("SAP closed the port of a replication")
	}
	return empty, pollErr
}

func (s *stream) heardRows() {
	if s.rowless, s.heard = 0, time.Now(); s.preparing {
		s.preparing, s.started = false, s.heard
	}
}

// next decides what follows a poll, and pauses after an empty one.
func (s *stream) next(ctx context.Context, empty bool) (done bool, err error) {
	if ctx.Err() != nil && s.stopBy.IsZero() {
		s.stopBy = time.Now().Add(stopGrace)
		// A first load that breaks off is read again, so it has nothing to lose.
		if standing, _ := s.Wait(); s.header.Phase == source.Stream && standing.Read != s.header.Read {
			return false, context.Cause(ctx)
		}
	}
	if s.preparing && empty {
		return s.prepare(ctx)
	}
	if time.Since(s.started) > s.RoundLimit {
		if standing, _ := s.Wait(); standing.Loading {
			s.started = time.Now() // a load takes as long as it takes
		}
	}
	stopping := !s.stopBy.IsZero()
	if !empty {
		if stopping && time.Now().After(s.stopBy) || time.Since(s.started) > overtime*s.RoundLimit {
			return true, s.Owe("a round had to end while changes were still coming")
		}
		return false, nil
	}
	if stopping || time.Since(s.heard) >= s.QuietPeriod || time.Since(s.started) > s.RoundLimit {
		return true, nil
	}
	s.Waiting(fmt.Sprintf("waiting until SAP has been quiet for %v", s.QuietPeriod))
	pause(ctx, time.Since(s.heard))
	return false, nil
}

// prepare waits for the first package of a new subscription. An empty entity
// sends none, so after a quiet period another connection looks whether it is empty.
func (s *stream) prepare(ctx context.Context) (done bool, err error) {
	if !s.probed && time.Since(s.heard) >= min(s.QuietPeriod, s.PrepareTimeout) {
		s.probed = true
		empty, err := s.isEmpty(ctx)
		if errors.Is(err, source.ErrLogonRefused) {
			return false, err
		}
		if s.mayBeEmpty = err != nil; s.mayBeEmpty && ctx.Err() == nil {
			s.Warn(fmt.Sprintf("cannot tell whether %s is empty (%v); waiting for up to prepare_timeout", s.Object, err))
		}
		return empty, nil
	}
	if s.mayBeEmpty && time.Since(s.heard) > s.PrepareTimeout {
		return true, nil // the full read that follows on this connection will tell
	}
	return false, s.waitForSAP(ctx, s.heard)
}
