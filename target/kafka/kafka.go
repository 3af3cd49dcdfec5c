// Package kafka sends an entity's changes to a topic, one message for each.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// Target is a cluster, with a topic for each entity.
type Target struct{ o Options }

var _ target.Keyed = (*Target)(nil)

// ReadsChanges implements [target.Target].
func (*Target) ReadsChanges() bool { return true }

// NeedsKey implements [target.Keyed].
func (*Target) NeedsKey() bool { return true }

// Place implements [target.Target].
func (t *Target) Place(entity string) string {
	name, _ := t.topic(entity)
	return "topic " + name + " at " + strings.Join(slices.Sorted(slices.Values(t.o.Brokers)), ",")
}

// Check implements [target.Target].
func (t *Target) Check(ctx context.Context, entity string) error {
	return t.withTopic(ctx, entity, func(c *topic) error { return c.check(ctx) })
}

// notesLayout holds the id of a topic that has had all rows, the number of partitions that the keys are spread over, and the format.
const notesLayout = "%s %d %s"

// Publish implements [target.Target].
func (t *Target) Publish(ctx context.Context, d target.Delivery) (receipt target.Receipt, err error) {
	if len(d.Table.Schema().Key) == 0 {
		return receipt, target.ErrNoKey
	}
	var id, format string
	var spread int
	_, _ = fmt.Sscanf(d.Notes, notesLayout, &id, &spread, &format)
	if format != string(t.o.Format) {
		d.Cursor = record.Sequence{}
	}
	if receipt.Location, err = t.topic(d.Entity); err != nil || d.Cursor == d.Table.Sequence() {
		return receipt, err
	}
	values, err := newEncoder(t.o.Format, d.Table.Schema())
	if err != nil {
		return receipt, err
	}
	err = t.withTopic(ctx, d.Entity, func(c *topic) error {
		if err := c.open(ctx); err != nil {
			return err
		}
		p, err := c.newProducer(ctx, d, values)
		if err != nil {
			return err
		}
		defer p.close()
		p.spread = spread
		if reaches, _ := d.Table.Journalled(d.Cursor); reaches && id == c.ID.String() && !c.created && p.spread <= len(c.Partitions) {
			return p.finish(d.Table.EachChange(d.Cursor, d.Table.Sequence().Counter, p.sendBatch))
		}
		return c.replace(ctx, d, p)
	})
	receipt.Wrote = err == nil
	return receipt, err
}

// replace makes the topic's last messages equal to the table, whatever it holds.
func (c *topic) replace(ctx context.Context, d target.Delivery, p *producer) error {
	// Until the notes are back, the cursor says nothing about this topic.
	if err := d.SaveNotes(""); err != nil {
		return err
	}
	s, err := c.survey(ctx, d)
	if err != nil {
		return err
	}
	p.spread = s.spread
	if err = s.eachStale(p.sendRemovals); err == nil {
		err = d.Table.EachRow(record.Load, p.sendBatch)
	}
	if err = p.finish(err); err != nil {
		return err
	}
	return d.SaveNotes(fmt.Sprintf(notesLayout, c.ID, p.spread, c.o.Format))
}

// explain adds the next step to an error.
func explain(err error) error {
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("%w; mend `sasl`, `user` or the password", err)
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return fmt.Errorf("%w; the user needs Write and Read on the topic, and Create if it is missing", err)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w; the broker hung up, as it does where `tls`, `sasl` or the password is wrong", err)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, kgo.ErrRecordTimeout):
		return fmt.Errorf("no answer within `timeout`: %w", err)
	}
	return secure.Explain(err)
}
