//go:build !lite

package sqltable

import (
	"context"

	"github.com/spile-agent/spile/internal/sqlconn"
)

func dial(ctx context.Context, s *sqlconn.Server, password string) (session, error) {
	if s.Product == sqlconn.Postgres {
		return dialPostgres(ctx, s, password)
	}
	link, err := s.Connect(ctx, password)
	if err != nil {
		return nil, err
	}
	return openStandard(ctx, s.Product, link)
}
