package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/internal/secure"
)

// Format is the form of a message's value, as its header names it.
type Format string

// The formats.
const (
	JSON Format = "JSON"
	Avro Format = "AVRO"
)

// Mechanism is a way to log on with a password.
type Mechanism func(user, password string) sasl.Mechanism

// Mechanisms returns those of SASL that are known, by name.
func Mechanisms() map[string]Mechanism {
	return map[string]Mechanism{
		"plain":         func(u, p string) sasl.Mechanism { return plain.Auth{User: u, Pass: p}.AsMechanism() },
		"scram-sha-256": func(u, p string) sasl.Mechanism { return scram.Auth{User: u, Pass: p}.AsSha256Mechanism() },
		"scram-sha-512": func(u, p string) sasl.Mechanism { return scram.Auth{User: u, Pass: p}.AsSha512Mechanism() },
	}
}

// Codecs returns the compressions, by name.
func Codecs() map[string]kgo.CompressionCodec {
	return map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
}

// Options say where a cluster is, and what goes there. Start from [Defaults].
type Options struct {
	// Brokers are each host:port.
	Brokers []string
	// Topic is a name in which {entity} stands for the entity's.
	Topic string
	// Partitions and Replication are for a topic that is missing. -1 leaves them to the broker.
	Partitions, Replication int
	Format                  Format
	Codec                   kgo.CompressionCodec
	// Timeout is how long a request or a message may go unanswered.
	Timeout time.Duration

	// TLS is nil for the default: on, unless all brokers are on loopback and no file is named.
	TLS                       *bool
	CAFile, CertFile, KeyFile string
	SASL                      Mechanism
	User                      string
	Password                  func(context.Context) (string, error)
	// Insecure allows a password without TLS beyond loopback.
	Insecure bool
}

// Defaults returns options that lack only the brokers.
func Defaults() Options {
	return Options{Topic: placeholder, Partitions: 1, Replication: -1, Format: JSON, Codec: kgo.SnappyCompression(), Timeout: time.Minute}
}

const placeholder = "{entity}"

var (
	topicName  = lazy.Regexp(`^[A-Za-z0-9._-]{1,249}$`)
	brokerName = lazy.Regexp(`^([\w.-]+|\[[\w:.%]+\]):\d{1,5}$`)
)

// New checks the options. It reads no file and does not touch the network.
func New(o Options) (*Target, error) {
	// The error quotes no broker, which could be a URL with a password.
	if len(o.Brokers) == 0 || slices.ContainsFunc(o.Brokers, func(b string) bool { return !brokerName().MatchString(b) }) {
		return nil, errors.New("brokers must be a list of host:port, such as [kafka1:9093, kafka2:9093]")
	}
	files, far := o.CAFile+o.CertFile != "", slices.IndexFunc(o.Brokers, remote)
	o.TLS = cmp.Or(o.TLS, new(files || far >= 0))
	t := &Target{o}
	switch {
	case o.Timeout < time.Second:
		return nil, errors.New("timeout must be at least 1s")
	case o.KeyFile != "" && o.CertFile == "":
		return nil, errors.New("key_file needs cert_file")
	case files && !*o.TLS:
		return nil, errors.New("ca_file and cert_file need TLS; take out `tls: false`")
	case (o.SASL == nil) != (o.User == "") || (o.SASL == nil) != (o.Password == nil):
		return nil, errors.New("a logon needs `sasl`, `user`, and password_env, password_file or password_command")
	}
	if _, err := t.topic("entity"); err != nil || far < 0 {
		return t, err
	}
	return t, t.mayDial(o.Brokers[far])
}

func remote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return !secure.Loopback(host)
}

func (t *Target) mayDial(address string) error {
	if t.o.SASL != nil && !*t.o.TLS && !t.o.Insecure && remote(address) {
		return fmt.Errorf("without TLS the logon at %s is open to the network; set `tls: true`, or `insecure: true`", address)
	}
	return nil
}

func (t *Target) topic(entity string) (string, error) {
	name := strings.ReplaceAll(t.o.Topic, placeholder, entity)
	if !topicName().MatchString(name) || name == "." || name == ".." {
		return name, fmt.Errorf("the topic's name %q must be at most 249 of A-Z, a-z, 0-9, ., _ and -; set `topic`, where %s stands for the entity's name", name, placeholder)
	}
	return name, nil
}

// clientOptions fetches the password and the certificates.
func (t *Target) clientOptions(ctx context.Context) ([]kgo.Opt, error) {
	o, dialer := t.o, &net.Dialer{Timeout: min(t.o.Timeout, 10*time.Second)}
	dial := dialer.DialContext
	if *o.TLS {
		config, err := secure.TLS(o.CAFile, o.CertFile, o.KeyFile)
		if err != nil {
			return nil, err
		}
		dial = (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(o.Brokers...), kgo.ClientID("spile"), kgo.DisableClientMetrics(),
		// The cluster names further brokers, so each is looked at when it is dialled.
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if err := t.mayDial(address); err != nil {
				return nil, err
			}
			return dial(ctx, network, address)
		}),
		kgo.RequestRetries(2 + len(o.Brokers)), kgo.RetryBackoffFn(func(fails int) time.Duration { return time.Duration(min(fails, 20)) * pause }),
		kgo.MetadataMinAge(pause),
	}
	if o.SASL == nil {
		return options, nil
	}
	password, err := o.Password(ctx)
	return append(options, kgo.SASL(o.SASL(o.User, password))), err
}
