//go:build !lite

package conformance_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
)

func TestKafkaJSON(t *testing.T) { conform(t, startKafka("json")) }
func TestKafkaAvro(t *testing.T) { conform(t, startKafka("avro")) }

func startKafka(format string) start {
	return func(t *testing.T, _ string) subject { return newBroker(t).subject("partitions: 3, format: " + format) }
}

// broker is a cluster of kfake.
type broker struct {
	*kfake.Cluster
	t *testing.T
	// logon is what the test's own clients need.
	logon []kgo.Opt
	down  atomic.Bool
	// ignored is a kind of request that gets no answer.
	ignored atomic.Pointer[kmsg.Key]
	// requests counts those of all clients.
	requests atomic.Int64
}

func newBroker(t *testing.T, options ...kfake.Opt) *broker {
	cluster, err := kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(2)}, options...)...)
	fixture.Check(t, err)
	t.Cleanup(cluster.Close)
	b := &broker{Cluster: cluster, t: t}
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		if b.requests.Add(1); b.down.Load() {
			return nil, errors.New("down"), true
		}
		ignored := b.ignored.Load()
		return nil, nil, ignored != nil && ignored.Int16() == request.Key()
	})
	return b
}

func (b *broker) subject(settings string) subject {
	s := subject{settings: fmt.Sprintf("kind: kafka, brokers: [%q], %s", b.ListenAddrs()[0], settings), down: b.down.Store, read: b.table}
	if strings.Contains(settings, "avro") {
		s.name = func(name string) string { return strings.ReplaceAll(name, "/", "_") }
	}
	return s
}

func (b *broker) rig(s shape, settings string) *rig {
	return newRig(b.t, func(*testing.T, string) subject { return b.subject(settings) }, s)
}

func (b *broker) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(slices.Concat(options, b.logon, []kgo.Opt{kgo.SeedBrokers(b.ListenAddrs()...)})...)
	fixture.Check(b.t, err)
	return client
}

// messages returns all of a topic, with the highest partition first.
func (b *broker) messages(topic string) (all []*kgo.Record) {
	client := b.client(kgo.ConsumeTopics(topic), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	defer cancel()
	total := 0
	for _, p := range b.PartitionInfos(topic) {
		total += int(p.HighWatermark)
	}
	for len(all) < total {
		fetches := client.PollFetches(ctx)
		fixture.Check(b.t, fetches.Err())
		all = append(all, fetches.Records()...)
	}
	slices.SortStableFunc(all, func(x, y *kgo.Record) int { return int(y.Partition - x.Partition) })
	return all
}

func headerOf(m *kgo.Record, name string) string {
	if i := slices.IndexFunc(m.Headers, func(h kgo.RecordHeader) bool { return h.Key == name }); i >= 0 {
		return string(m.Headers[i].Value)
	}
	return ""
}

func (b *broker) table(topic string) ([]string, [][]string) { return consume(b.t, b.messages(topic)) }

// consume is a consumer that keeps each key's last message.
func consume(t *testing.T, messages []*kgo.Record) (columns []string, rows [][]string) {
	last, homes := map[string]*kgo.Record{}, map[string]int32{}
	for _, m := range messages {
		key := string(m.Key)
		if home, seen := homes[key]; seen && home != m.Partition || m.Key == nil {
			t.Fatalf("the key %#v is in the partitions %d and %d", m.Key, home, m.Partition)
		}
		switch homes[key] = m.Partition; headerOf(m, "opType") {
		case "L", "I", "U":
			last[key] = m
		case "X", "M", "B":
			delete(last, key)
		}
	}
	var objects []map[string]string
	names := map[string]bool{}
	for _, m := range last {
		objects = append(objects, decodeValue(t, m))
		for name := range objects[len(objects)-1] {
			names[name] = true
		}
	}
	columns = slices.Collect(maps.Keys(names))
	for _, object := range objects {
		row := slices.Repeat([]string{readback.Null}, len(columns))
		for name, cell := range object {
			row[slices.Index(columns, name)] = cell
		}
		rows = append(rows, row)
	}
	return columns, rows
}

// decodeValue returns the cells that are not null, as package readback spells them.
func decodeValue(t *testing.T, m *kgo.Record) map[string]string {
	var object map[string]any
	if headerOf(m, "kafkaSerializationType") == "AVRO" {
		reader, err := ocf.NewReader(bytes.NewReader(m.Value))
		fixture.Check(t, err)
		if fixture.Check(t, reader.Decode(&object)); !errors.Is(reader.Decode(&object), io.EOF) {
			t.Fatalf("the message %q does not end after one record", m.Key)
		}
	} else {
		decoder := json.NewDecoder(bytes.NewReader(m.Value))
		decoder.UseNumber()
		fixture.Check(t, decoder.Decode(&object))
	}
	cells := map[string]string{}
	for name, value := range object {
		if value != nil {
			cells[name] = spellValue(name, value)
		}
	}
	return cells
}

// spellValue knows by name the columns whose type a decoded value does not show.
func spellValue(name string, value any) string {
	switch v := value.(type) {
	case json.Number:
		if name == "Ratio" {
			return v.String()
		}
		exact, _ := new(big.Rat).SetString(v.String())
		return spellValue(name, exact)
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return v.FloatString(digits)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case []byte:
		return fmt.Sprintf("%X", v)
	case time.Time:
		if name == "Stamp" || strings.HasPrefix(name, "_") {
			return v.Format("2006-01-02T15:04:05.000000Z")
		}
		return v.Format(time.DateOnly)
	case string:
		if raw, err := base64.StdEncoding.DecodeString(v); err == nil && name == "Raw" {
			return spellValue(name, raw)
		}
	}
	return fmt.Sprint(value)
}
