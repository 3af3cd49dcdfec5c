package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kfake"
)

// toKafka times the first publication of a loaded store. The broker is kfake, in
// this process. It counts the messages and keeps none.
func toKafka(format string) func(context.Context, trial) (outcome, error) {
	return func(ctx context.Context, t trial) (outcome, error) {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.BlackholeProduce())
		if err != nil {
			return outcome{}, err
		}
		defer cluster.Close()
		s := t.tool.(spile)
		o, err := t.publishTo(ctx, fmt.Sprintf("kind: kafka, brokers: %q, format: %s", cluster.ListenAddrs()[0], format))
		if p := cluster.PartitionInfo(entityName, 0); err == nil && (p == nil || p.HighWatermark != int64(s.data.rows)) {
			err = fmt.Errorf("for %d rows the topic has %+v", s.data.rows, p)
		}
		return o, err
	}
}
