//go:build lite

package kinds

import (
	"errors"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/target"
)

func databaseTarget(s agent.Section) (target.Target, error) {
	return nil, s.Fail(errors.New("this is a lite build of spile, which has no SQL drivers; use the full build"))
}
