//go:build lite

package sqltable

import (
	"context"
	"errors"

	"github.com/spile-agent/spile/internal/sqlconn"
)

// dial is not reached, since [sqlconn.New] has refused.
func dial(context.Context, *sqlconn.Server, string) (session, error) {
	return nil, errors.ErrUnsupported
}
