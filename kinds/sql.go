package kinds

import (
	"context"
	"maps"
	"time"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/table"
	"github.com/spile-agent/spile/source/table/sqltable"
)

func sqlConnection(s agent.Section) (source.Connection, error) {
	var o sqltable.Options
	var password agent.Password
	keys := password.Keys()
	maps.Copy(keys, agent.Keys{
		"kind": nil, "url": agent.Text(&o.URL), "client": agent.Text(&o.Client),
		"insecure": agent.Switch(&o.Insecure), "ca_file": agent.Path(&o.CAFile),
	})
	if err := s.Read(keys, "url"); err != nil {
		return nil, err
	}
	o.Password = password.Reader()
	server, err := sqltable.New(o)
	if err != nil {
		return nil, s.Fail(err)
	}
	return sqlSystem{table.NewConnection(server.Open, server.Logon(), "sql"), server}, nil
}

// sqlSystem is a database's tables, and the SQL for their triggers.
type sqlSystem struct {
	*table.Connection
	server *sqltable.Server
}

// Triggers implements [source.Triggered].
func (s sqlSystem) Triggers(ctx context.Context, settings source.Settings, keep time.Duration) ([]source.LogScripts, error) {
	logs, err := s.Logs(ctx, settings)
	if err != nil {
		return nil, err
	}
	return s.server.Scripts(ctx, logs, keep)
}

// Triggers implements [source.Triggered].
func (s rfcSystem) Triggers(ctx context.Context, settings source.Settings, keep time.Duration) ([]source.LogScripts, error) {
	logs, err := s.tables.Logs(ctx, settings)
	scripts := make([]source.LogScripts, len(logs))
	for i := 0; err == nil && i < len(logs); i++ {
		scripts[i], err = sqltable.DictionaryScripts(logs[i], keep)
	}
	return scripts, err
}
