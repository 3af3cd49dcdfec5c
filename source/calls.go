package source

import (
	"context"
	"time"
)

type callObserver struct{}

// ObserveCalls returns a context in which each call to a source tells observe how long it took.
func ObserveCalls(ctx context.Context, observe func(time.Duration)) context.Context {
	return context.WithValue(ctx, callObserver{}, observe)
}

// TimeCall begins one call to a source, and returns what ends it.
func TimeCall(ctx context.Context) (end func()) {
	started := time.Now()
	return func() {
		if observe, ok := ctx.Value(callObserver{}).(func(time.Duration)); ok {
			observe(time.Since(started))
		}
	}
}
