package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// pause is the first wait before another try.
const pause = 100 * time.Millisecond

// topic is one entity's, for the length of one call.
type topic struct {
	kadm.TopicDetail
	o       Options
	options []kgo.Opt
	client  *kgo.Client
	admin   *kadm.Client
	// created is set where the topic was missing.
	created bool
	// limit is the most bytes in a batch of messages.
	limit int
}

func (t *Target) withTopic(ctx context.Context, entity string, do func(*topic) error) (err error) {
	c := &topic{o: t.o}
	if c.Topic, err = t.topic(entity); err != nil {
		return err
	}
	if c.options, err = t.clientOptions(ctx); err != nil {
		return err
	}
	if c.client, err = kgo.NewClient(c.options...); err != nil {
		return err
	}
	defer c.client.Close()
	c.admin = kadm.NewClient(c.client)
	if err := do(c); err != nil {
		return fmt.Errorf("topic %s: %w", c.Topic, explain(err))
	}
	return nil
}

func (c *topic) describe(ctx context.Context) error {
	all, err := c.admin.ListTopics(kadm.WithAuthorizedOps(ctx), c.Topic)
	detail, listed := all[c.Topic]
	if !listed {
		return cmp.Or[error](err, kerr.UnknownTopicOrPartition)
	}
	c.TopicDetail = detail
	return detail.Err
}

type creation func(ctx context.Context, partitions int32, replication int16, configs map[string]*string, topics ...string) (kadm.CreateTopicResponses, error)

// create asks for a compacted topic, which keeps each key's last message for good.
func (c *topic) create(ctx context.Context, how creation) error {
	all, err := how(ctx, int32(c.o.Partitions), int16(c.o.Replication), map[string]*string{"cleanup.policy": new("compact")}, c.Topic)
	if refusal := all[c.Topic]; refusal.Err != nil && !errors.Is(refusal.Err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("it is missing and cannot be created (%w %s); mend `partitions` and `replication`, or have it created", refusal.Err, refusal.ErrMessage)
	}
	return err
}

func (c *topic) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.o.Timeout)
	defer cancel()
	err := c.describe(ctx)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return c.create(ctx, c.admin.ValidateCreateTopics)
	}
	// An older broker names no rights.
	if may := c.AuthorizedOperations; len(may) > 0 && (!slices.Contains(may, kadm.OpWrite) || !slices.Contains(may, kadm.OpRead)) {
		return kerr.TopicAuthorizationFailed
	}
	return err
}

// open creates the topic if it is missing, and learns its id, its partitions and its limit.
func (c *topic) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.o.Timeout)
	defer cancel()
	err := c.describe(ctx)
	if c.created = errors.Is(err, kerr.UnknownTopicOrPartition); c.created {
		if err = c.create(ctx, c.admin.CreateTopics); err == nil {
			// The brokers hear of a new topic one by one.
			_, err = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, c.describe(ctx) }, backoff.WithBackOff(backoff.NewConstantBackOff(pause)))
		}
	}
	if err != nil {
		return err
	}
	// A user who may not see the topic's settings gets Kafka's default.
	c.limit = 1<<20 + 12
	all, _ := c.admin.DescribeTopicConfigs(ctx, c.Topic)
	own, _ := all.On(c.Topic, nil)
	for _, setting := range own.Configs {
		if n, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "max.message.bytes" {
			c.limit = min(n, largestMessage)
		}
	}
	return ctx.Err()
}
