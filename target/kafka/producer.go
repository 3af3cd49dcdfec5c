package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/target"
)

// The headers. The last two are spile's own: they tell its messages from another
// producer's, and keep a key in its partition when the topic gets more of them.
const (
	headerFormat   = "kafkaSerializationType"
	headerOp       = "opType"
	headerSequence = "Seq"
	headerEntity   = "spileEntity"
	headerSpread   = "spilePartitions"
)

// largestMessage is also the most bytes that wait for the brokers' answers.
const largestMessage = 8 << 20

// producer sends rows. Its first failure ends its context, and so all that follows.
type producer struct {
	client *kgo.Client
	ctx    context.Context
	fail   context.CancelCauseFunc
	// answered is the promise of every message.
	answered func(*kgo.Record, error)

	entity string
	format Format
	table  target.Table
	values *encoder
	// spread is the number of partitions that the keys are spread over.
	spread int
	hash   kgo.TopicPartitioner
	spare  sync.Pool
}

func (c *topic) newProducer(ctx context.Context, d target.Delivery, values *encoder) (*producer, error) {
	p := &producer{entity: d.Entity, format: c.o.Format, table: d.Table, values: values, hash: kgo.StickyKeyPartitioner(nil).ForTopic(c.Topic)}
	var err error
	// The client is idempotent unless told otherwise.
	p.client, err = kgo.NewClient(append(slices.Clip(c.options),
		kgo.DefaultProduceTopic(c.Topic), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.StopProducerOnDataLossDetected(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(c.o.Codec),
		kgo.ProducerBatchMaxBytes(int32(c.limit)), kgo.MaxBufferedBytes(largestMessage), kgo.MaxBufferedRecords(20_000),
		// The client looks at a message's age only between requests.
		kgo.ProduceRequestTimeout(c.o.Timeout/4), kgo.RequestTimeoutOverhead(c.o.Timeout/4),
		kgo.RecordDeliveryTimeout(c.o.Timeout), kgo.AllowIdempotentProduceCancellation(),
	)...)
	if err != nil {
		return nil, err
	}
	p.ctx, p.fail = context.WithCancelCause(ctx)
	p.spare.New = func() any { return new(kgo.Record) }
	p.answered = func(r *kgo.Record, err error) {
		switch {
		case errors.Is(err, kerr.MessageTooLarge):
			p.fail(fmt.Errorf("the row with the key %q is a message of %d bytes, and the topic takes about %d; raise its max.message.bytes (spile sends up to %d), or `exclude` the long column: %w",
				r.Key, len(r.Key)+len(r.Value), c.limit, largestMessage, err))
		case err != nil:
			p.fail(err)
		case cap(r.Value) < 4*len(r.Value): // or each would grow to the size of the longest row
			p.spare.Put(r)
		}
	}
	return p, nil
}

func (p *producer) close() {
	p.fail(nil)
	p.client.Close()
}

// finish succeeds only if the brokers have taken every message.
func (p *producer) finish(err error) error {
	if err == nil {
		err = p.client.Flush(p.ctx)
	}
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	return err
}

// sendBatch sends rows that have counters.
func (p *producer) sendBatch(b *record.Batch) error {
	return p.send(b, func(r *kgo.Record, row int) {
		r.Key = append(r.Key, target.JoinKey(b.Schema.SpellKey(b.Keys.At(row)))...)
		r.Partition = int32(p.hash.Partition(r, p.spread))
	})
}

// sendRemovals sends an X to where each key is. One that is no key of the present columns leaves them null.
func (p *producer) sendRemovals(stale []placedKey) error {
	schema := p.table.Schema()
	rows := record.NewRowBuilder(schema, len(stale), 0)
	for _, s := range stale {
		cells, _ := parseKey(schema, s.key)
		for i, cell := range cells {
			rows.Set(schema.Key[i], []byte(cell))
		}
		if err := rows.End(record.Delete); err != nil {
			return err
		}
	}
	b, err := rows.Batch()
	if err != nil {
		return err
	}
	b.BlankRemoved()
	b.Counters = slices.Repeat([]uint64{p.table.Sequence().Counter}, b.Len())
	return p.send(b, func(r *kgo.Record, row int) {
		r.Key, r.Partition = append(r.Key, stale[row].key...), stale[row].partition
	})
}

// send makes a message of each row. address gives it its key and its partition.
func (p *producer) send(b *record.Batch, address func(r *kgo.Record, row int)) (err error) {
	if !b.Schema.Same(p.values.schema) {
		if p.values, err = newEncoder(p.format, b.Schema); err != nil {
			return err
		}
	}
	p.values.take(b)
	format, entity, spread := []byte(p.format), []byte(p.entity), []byte(strconv.Itoa(p.spread))
	var headers []kgo.RecordHeader
	for row, op := range b.Ops {
		if err := p.ctx.Err(); err != nil {
			return err
		}
		// The rows of a load share their headers.
		if row == 0 || op != b.Ops[row-1] || b.Counters[row] != b.Counters[row-1] {
			headers = []kgo.RecordHeader{
				{Key: headerFormat, Value: format}, {Key: headerOp, Value: []byte{target.Operation(op)}},
				{Key: headerSequence, Value: []byte(record.Sequence{Epoch: p.table.Sequence().Epoch, Counter: b.Counters[row]}.Number())},
				{Key: headerEntity, Value: entity}, {Key: headerSpread, Value: spread},
			}
		}
		r := p.spare.Get().(*kgo.Record)
		*r = kgo.Record{Key: r.Key[:0], Value: p.values.appendValue(r.Value[:0], row), Headers: headers}
		if r.Key == nil {
			r.Key = []byte{} // to Kafka, nil is no key
		}
		address(r, row)
		p.client.Produce(p.ctx, r, p.answered)
	}
	return nil
}
