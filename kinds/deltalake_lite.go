//go:build lite

package kinds

import (
	"errors"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/target"
)

// The library that reads and writes Delta's checkpoints takes 7 MB.
func deltaLakeTarget(s agent.Section) (target.Target, error) {
	return nil, s.Fail(errors.New("this is a lite build of spile, which has no Delta Lake; use the full build"))
}
