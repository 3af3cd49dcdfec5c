package kafka

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// survey is what a topic holds of an entity from earlier.
type survey struct {
	*strays
	entity string
	table  target.Table
	// spread is that of the earlier messages, or else all partitions.
	spread int
	// asked are the sightings whose keys, in encoded, are yet to be looked up.
	asked   []sighting
	encoded record.Blobs
}

// survey reads the topic up to its present end.
func (c *topic) survey(ctx context.Context, d target.Delivery) (*survey, error) {
	s := &survey{strays: &strays{}, entity: d.Entity, table: d.Table, spread: len(c.Partitions)}
	if c.created {
		return s, nil
	}
	limited, cancel := context.WithTimeout(ctx, c.o.Timeout)
	defer cancel()
	starts, startErr := c.admin.ListStartOffsets(limited, c.Topic)
	ends, endErr := c.admin.ListEndOffsets(limited, c.Topic)
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, err
	}
	var messages int64
	for partition, end := range ends[c.Topic] {
		messages += end.Offset - starts[c.Topic][partition].Offset
	}
	s.strays = newStrays(d.Scratch, messages)
	for partition, end := range ends[c.Topic] {
		for at := starts[c.Topic][partition].Offset; at < end.Offset; {
			records, next, err := c.fetch(ctx, partition, at)
			for i := 0; err == nil && i < len(records); i++ {
				err = s.see(records[i])
			}
			if at = next; err != nil {
				return nil, err
			}
		}
	}
	s.spread = min(s.spread, len(c.Partitions))
	return s, s.lookUp()
}

// fetch asks the leader itself, since a consumer does not tell how far it has come where compaction has left no message.
func (c *topic) fetch(ctx context.Context, partition int32, at int64) (records []*kgo.Record, next int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.o.Timeout)
	defer cancel()
	// A reply can unpack to fifty times this. It has at least one batch, of any size.
	const replyBytes = 256 << 10
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, at, replyBytes
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.Topic, TopicID: c.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	reply, err := request.RequestWith(ctx, c.client.Broker(int(c.Partitions[partition].Leader)))
	if err != nil {
		return nil, 0, err
	}
	got := kgo.FetchPartition{Err: kerr.ErrorForCode(reply.ErrorCode)}
	if len(reply.Topics) == 1 && len(reply.Topics[0].Partitions) == 1 {
		got, next = kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: at, Partition: partition}, &reply.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	}
	if got.Err == nil && next <= at {
		got.Err = fmt.Errorf("partition %d gives nothing at offset %d, before its end", partition, at)
	}
	return got.Records, next, got.Err
}

func header(r *kgo.Record, name string) []byte {
	for _, h := range r.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// parseKey returns the cells of a message's key and their encoding, or nil where no row could have that key now.
func parseKey(schema *record.Schema, key string) (cells []string, encoded []byte) {
	cells = target.SplitKey(key, len(schema.Key))
	encoded, err := schema.EncodeKey(cells)
	if err != nil || len(encoded) > record.MaxKeySize || target.JoinKey(schema.SpellKey(encoded)) != key {
		return nil, nil
	}
	return cells, encoded
}

func (s *survey) see(r *kgo.Record) error {
	const keysAtOnce, bytesAtOnce = 16 << 10, 1 << 20
	if owner := header(r, headerEntity); owner == nil {
		return nil
	} else if string(owner) != s.entity {
		return fmt.Errorf("it holds the rows of the entity %q, whose keys could be taken for these; give %s another `topic`, or delete this one", owner, s.entity)
	}
	if n, err := strconv.Atoi(string(header(r, headerSpread))); err == nil && n > 0 {
		s.spread = n
	}
	seen := sighting{placedKey{r.Partition, string(r.Key)}, bytes.ContainsAny(header(r, headerOp), "XMB")}
	cells, encoded := parseKey(s.table.Schema(), seen.key)
	if cells == nil {
		return s.add(seen)
	}
	s.encoded.Add(encoded)
	if s.asked = append(s.asked, seen); len(s.asked) < keysAtOnce && len(s.encoded.Data) < bytesAtOnce {
		return nil
	}
	return s.lookUp()
}

// lookUp keeps the sightings of the keys that the table lacks.
func (s *survey) lookUp() error {
	has, err := s.table.Has(&s.encoded)
	for i := 0; err == nil && i < len(has); i++ {
		if !has[i] {
			err = s.add(s.asked[i])
		}
	}
	s.asked = s.asked[:0]
	s.encoded.Reset()
	return err
}
