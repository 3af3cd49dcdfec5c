//go:build !lite

package conformance_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/internal/readback"
	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/source"
)

func says(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		t.Fatalf("error = %v, want one with %q", err, words)
	}
}

// checkSubject returns what `check` has against the target.
func (r *rig) checkSubject() error {
	findings, err := r.Check(r.Context(), agent.Selection{})
	fixture.Check(r, err)
	if f := findings[slices.IndexFunc(findings, func(f agent.Finding) bool { return f.Check == "target subject" })]; f.Verdict == source.Failed {
		return fmt.Errorf("%+v", f)
	}
	return nil
}

func (r *rig) applyRows(rows ...fixture.Row) {
	b := r.batch(rows)
	b.BlankRemoved()
	r.store(func(s *kv.Store) error { _, err := s.Apply(kv.Receipt{}, b); return err })
}

func (r *rig) startAfresh() {
	r.newState(func() { fixture.Check(r, os.Remove(r.statePath())) })
}

func notes() shape {
	return shape{keys: 2, fields: []field{
		fieldOf("Id", kind(record.Text), "A_B"), fieldOf("Item", decimal(5, 1), "1.5"), fieldOf("Note", kind(record.Text), "first"),
	}}
}

func TestKafkaMessages(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	r := b.rig(notes(), "topic: 'sap.{entity}', partitions: 2, replication: 2")
	if fixture.Check(t, r.checkSubject()); b.TopicInfo("sap.e") != nil {
		t.Fatal("check has created the topic")
	}
	r.load(1)
	fixture.Check(t, r.publish().Err)
	r.applyRows(fixture.Row{Op: record.Update, Cells: []string{"A_B", "1.5", "second"}})
	r.applyRows(fixture.Row{Op: record.Delete, Cells: []string{"A_B", "1.5", ""}})
	r.applyRows(fixture.Row{Op: record.Update, Cells: []string{"A_B", "1.5", "third"}})
	fixture.Check(t, r.publish().Err)
	r.newState(func() { fixture.Check(t, os.Remove(r.statePath())); r.shape.fields[0].cells = []string{"C"} })
	r.applyRows(fixture.Row{Op: record.Delete, Cells: []string{"C", "1.5", ""}})
	fixture.Check(t, r.publish().Err)
	fixture.Check(t, r.Resend(t.Context(), agent.Selection{}, "subject", func(agent.SyncResult) {}))

	var got []string
	before := ""
	for _, m := range b.messages("sap.e") {
		got = append(got, fmt.Sprintf("%s %s %s %s", headerOf(m, "kafkaSerializationType"), headerOf(m, "opType"), m.Key, m.Value))
		if seq := headerOf(m, "Seq"); seq <= before {
			t.Errorf("Seq %q follows %q", seq, before)
		}
		before = headerOf(m, "Seq")
	}
	if diff := cmp.Diff([]string{
		`JSON L A%5FB_1.5 {"Id":"A_B","Item":1.5,"Note":"first"}`,
		`JSON U A%5FB_1.5 {"Id":"A_B","Item":1.5,"Note":"second"}`,
		`JSON X A%5FB_1.5 {"Id":"A_B","Item":1.5,"Note":null}`,
		`JSON I A%5FB_1.5 {"Id":"A_B","Item":1.5,"Note":"third"}`,
		`JSON X A%5FB_1.5 {"Id":"A_B","Item":1.5,"Note":null}`,
	}, got); diff != "" {
		t.Error(diff)
	}
	if info := b.TopicInfo("sap.e"); len(b.PartitionInfos("sap.e")) != 2 || info.NumReplicas != 2 || *info.Configs["cleanup.policy"] != "compact" {
		t.Errorf("the topic is %+v", info)
	}
	requests := b.requests.Load()
	if fixture.Check(t, r.publish().Err); b.requests.Load() != requests {
		t.Error("an idle round has asked the broker")
	}
}

func TestKafkaTopicChanges(t *testing.T) {
	t.Parallel()
	for name, happens := range map[string]func(*broker, *rig){
		"deleted": func(b *broker, r *rig) { fixture.Check(r, b.DeleteTopic("e")) },
		"made anew, and then a failure": func(b *broker, r *rig) {
			fixture.Check(r, b.DeleteTopic("e"))
			fixture.Check(r, b.CreateTopic("e", 5, nil))
			b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.InvalidRecord})
			r.change(5)
			says(r.T, r.publish().Err, "INVALID_RECORD")
		},
		"more partitions": func(b *broker, r *rig) {
			client := b.client()
			defer client.Close()
			_, err := kadm.NewClient(client).UpdatePartitions(r.Context(), 7, "e")
			if fixture.Check(r, err); len(b.PartitionInfos("e")) != 7 {
				r.Fatal("the topic has not grown")
			}
		},
		"a reply that is lost": func(b *broker, _ *rig) {
			b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut, Count: 2})
		},
		"one partition refuses": func(b *broker, r *rig) {
			b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Partitions: []int32{1}, Err: kerr.TopicAuthorizationFailed})
			r.change(40)
			says(r.T, r.publish().Err, "needs Write")
		},
		"silence": func(b *broker, r *rig) {
			for _, key := range []kmsg.Key{kmsg.Metadata, kmsg.Produce} {
				usual := r.settings
				r.settings += ", timeout: 1s"
				r.configure()
				r.change(5)
				b.ignored.Store(&key)
				says(r.T, r.publish().Err, "`timeout`")
				b.ignored.Store(nil)
				r.settings = usual
				r.configure()
			}
		},
		"another producer": func(b *broker, r *rig) {
			client := b.client()
			defer client.Close()
			fixture.Check(r, client.ProduceSync(r.Context(), &kgo.Record{Topic: "e", Key: []byte("theirs"), Value: []byte("x")}).FirstErr())
			r.startAfresh()
			r.heals()
			if theirs := slices.DeleteFunc(b.messages("e"), func(m *kgo.Record) bool { return string(m.Key) != "theirs" }); len(theirs) != 1 {
				r.Fatalf("the other producer's key has %d messages", len(theirs))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t)
			r := b.rig(allTypes(), "partitions: 3")
			r.load(200)
			r.heals()
			happens(b, r)
			r.change(20)
			r.heals()
			r.startAfresh()
			r.heals()
		})
	}
}

func TestKafkaSendsAnEmptyKey(t *testing.T) {
	t.Parallel()
	r := newBroker(t).rig(shape{keys: 1, fields: []field{fieldOf("Id", kind(record.Text), "")}}, "")
	r.load(1)
	r.heals()
	r.shape.fields[0].cells = []string{"other"}
	r.startAfresh()
	r.heals()
}

func TestKafkaNamesARowThatIsTooLarge(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	fixture.Check(t, b.CreateTopic("e", 1, map[string]string{"max.message.bytes": "4000"}))
	r := b.rig(notes(), "")
	r.load(1)
	r.heals()
	r.applyRows(fixture.Row{Op: record.Update, Cells: []string{"long", "2", strings.Repeat(rand.Text(), 80_000)}})
	r.applyRows(fixture.Row{Op: record.Update, Cells: []string{"short", "2", "x"}})
	says(t, r.publish().Err, `"long_2"`, "about 4000", "max.message.bytes")
	client := b.client()
	defer client.Close()
	_, err := kadm.NewClient(client).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("3000000")}}, "e")
	fixture.Check(t, err)
	r.heals()
}

func TestKafkaRefusesRows(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	keyless := notes()
	keyless.keys = 0
	r := newRig(t, func(*testing.T, string) subject { return b.subject("") }, keyless, "key: none")
	r.load(0)
	says(t, r.checkSubject(), "give it a `key`")
	says(t, r.publish().Err, "give it a `key`")

	r = b.rig(shape{keys: 1, fields: []field{fieldOf("A/B", kind(record.Text), "x"), fieldOf("A_B", kind(record.Text), "y")}}, "format: avro")
	r.load(1)
	says(t, r.publish().Err, `"A/B" and "A_B"`, "`rename`")

	r = b.rig(notes(), "replication: 3")
	says(t, r.checkSubject(), "cannot be created", "`replication`")

	client := b.client()
	defer client.Close()
	fixture.Check(t, b.CreateTopic("taken", 1, nil))
	fixture.Check(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "taken", Headers: []kgo.RecordHeader{{Key: "spileEntity", Value: []byte("other")}}}).FirstErr())
	r = b.rig(notes(), "topic: taken")
	r.load(1)
	says(t, r.publish().Err, `the entity "other"`)
}

func TestKafkaRefusesSettings(t *testing.T) {
	t.Parallel()
	const local, logon = "brokers: 'localhost:9092', ", ", sasl: plain, user: u, password_env: P"
	for _, c := range []struct{ settings, entities, want string }{
		{local + "topic: one", "f: {object: F}", `e through target "k" and f through target "k" would share topic one`},
		{local + "topic: one", "f: {object: F, targets: []}", ""},
		{local, "f: {object: F, deletes: stage}", ""},
		{local + "topic: one}, j: {kind: kafka, format: avro, " + local + "topic: one", "", "would share"},
		{local + "topic: one}, j: {kind: kafka, " + local, "f: {object: F, deletes: stage, targets: j}", ""},
		{local + "topic: 'a b'", "", "the topic's name"},
		{local + "compression: brotli", "", "known are gzip"},
		{local + "timeout: 5ms", "", "at least 1s"},
		{local + "user: u", "", "a logon needs"},
		{local + "tls: false, ca_file: x", "", "need TLS"},
		{local + "key_file: x", "", "needs cert_file"},
		{"brokers: ['u:secret@localhost:9092']", "", "host:port"},
		{"brokers: []", "", "host:port"},
		{"brokers: 'kafka.example:9092'" + logon, "", ""},
		{"brokers: 'kafka.example:9092', tls: false" + logon, "", "`insecure: true`"},
		{"brokers: 'kafka.example:9092', tls: false, insecure: true" + logon, "", ""},
	} {
		folder := t.TempDir()
		fixture.Check(t, os.WriteFile(filepath.Join(folder, "spile.yaml"), fmt.Appendf(nil, `
connections: {none: {kind: replay, path: packages}}
defaults: {connection: none}
targets: {k: {kind: kafka, %s}}
entities: {e: {object: E}, %s}`, c.settings, c.entities), 0o600))
		if _, err := agentIn(folder); c.want != "" {
			says(t, err, c.want)
		} else if err != nil {
			t.Errorf("%s: %v", c.settings, err)
		}
	}
}

// TestKafkaCompresses also has kcat, which is built on librdkafka, read each topic.
func TestKafkaCompresses(t *testing.T) {
	t.Parallel()
	for code, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t)
			r := b.rig(allTypes(), "partitions: 2, compression: "+strings.ToUpper(name))
			r.load(200)
			r.heals()
			if !slices.ContainsFunc(b.messages("e"), func(m *kgo.Record) bool { return int(m.Attrs.CompressionType()) == code && m.ProducerID >= 0 }) {
				t.Error("no message has that compression and a producer's id")
			}
			r.change(20)
			r.read = b.kcat(readback.Peer(t, "kcat"))
			r.heals()
		})
	}
}

func (b *broker) kcat(program string) func(topic string) ([]string, [][]string) {
	return func(topic string) ([]string, [][]string) {
		out, err := exec.CommandContext(b.t.Context(), program, "-b", b.ListenAddrs()[0], "-C", "-t", topic, "-e", "-q", "-J").Output()
		fixture.Check(b.t, err)
		var all []*kgo.Record
		for line := range strings.Lines(string(out)) {
			var m struct {
				Partition    int32
				Key, Payload string
				Headers      []string
			}
			fixture.Check(b.t, json.Unmarshal([]byte(line), &m))
			r := &kgo.Record{Partition: m.Partition, Key: []byte(m.Key), Value: []byte(m.Payload)}
			for pair := range slices.Chunk(m.Headers, 2) {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
			}
			all = append(all, r)
		}
		return consume(b.t, all)
	}
}
