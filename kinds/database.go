//go:build !lite

package kinds

import (
	"maps"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/target"
	"github.com/spile-agent/spile/target/database"
)

func databaseTarget(s agent.Section) (target.Target, error) {
	o := database.Defaults()
	var password agent.Password
	keys := password.Keys()
	maps.Copy(keys, agent.Keys{
		"kind": nil, "url": agent.Text(&o.URL), "insecure": agent.Switch(&o.Insecure), "ca_file": agent.Path(&o.CAFile),
		"schema": agent.Text(&o.Schema), "table": agent.Text(&o.Table), "truncate": agent.Switch(&o.Truncate), "timeout": agent.Duration(&o.Timeout),
		"mode": agent.Choice(&o.Mode, map[string]database.Mode{"upsert": database.Upsert, "history": database.History}),
	})
	if err := s.Read(keys, "url"); err != nil {
		return nil, err
	}
	o.Password = password.Reader()
	t, err := database.New(o)
	return t, s.Fail(err)
}
