//go:build !lite

package kinds

import (
	"maps"
	"math"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/kafka"
)

func kafkaTarget(s agent.Section) (target.Target, error) {
	o := kafka.Defaults()
	var password agent.Password
	keys := password.Keys()
	maps.Copy(keys, agent.Keys{
		"kind": nil, "brokers": agent.List(&o.Brokers), "topic": agent.Text(&o.Topic), "timeout": agent.Duration(&o.Timeout),
		"partitions": agent.Whole(&o.Partitions, 1, 10_000, ""), "replication": agent.Whole(&o.Replication, 1, math.MaxInt16, ""),
		"format":      agent.Choice(&o.Format, map[string]kafka.Format{"json": kafka.JSON, "avro": kafka.Avro}),
		"compression": agent.Choice(&o.Codec, kafka.Codecs()),
		"tls":         func(s agent.Section) error { o.TLS = new(bool); return agent.Switch(o.TLS)(s) },
		"ca_file":     agent.Path(&o.CAFile), "cert_file": agent.Path(&o.CertFile), "key_file": agent.Path(&o.KeyFile),
		"sasl": agent.Choice(&o.SASL, kafka.Mechanisms()), "user": agent.Text(&o.User), "insecure": agent.Switch(&o.Insecure),
	})
	if err := s.Read(keys, "brokers"); err != nil {
		return nil, err
	}
	o.Password = password.Reader()
	t, err := kafka.New(o)
	return t, s.Fail(err)
}
