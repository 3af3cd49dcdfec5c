// Package driver holds what the implementations of the RFC contract share.
package driver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ErrEnded answers a call on a session that is gone.
var ErrEnded = errors.New("the RFC session has ended")

// Params returns connection parameters under their lower-case names. It refuses
// a password, and each parameter for which refusal gives a reason.
func Params(given map[string]string, refusal func(name, value string) string) (map[string]string, error) {
	p := map[string]string{}
	for _, spelt := range slices.Sorted(maps.Keys(given)) {
		name := strings.ToLower(spelt)
		if name == "passwd" || name == "password" {
			return nil, fmt.Errorf("parameter %s: a password does not belong in params; use password_env, password_file or password_command", spelt)
		}
		if reason := refusal(name, given[spelt]); reason != "" {
			return nil, fmt.Errorf("parameter %s: %s", spelt, reason)
		}
		if _, twice := p[name]; twice {
			return nil, fmt.Errorf("parameter %s is given twice", name)
		}
		p[name] = given[spelt]
	}
	return p, nil
}

// Await runs work that takes no context. If ctx ends first it returns ctx's
// error at once, and starts abandon, which then owns all that the work uses.
// The work has ended when done is closed.
func Await(ctx context.Context, work func() error, abandon func(done <-chan struct{})) (abandoned bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	var result error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result = work()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	// A reply that has arrived wins, since SAP may not send it twice.
	select {
	case <-done:
		return false, result
	default:
		go abandon(done)
		return true, ctx.Err()
	}
}

// Float spells a FLTP as ABAP does, with all 17 digits.
func Float(f float64) string { return strconv.FormatFloat(f, 'E', 16, 64) }

// Put stores a value under a path such as PARAMETER-FIELD, in nested maps.
func Put(record map[string]any, path string, value any) {
	name, rest, nested := strings.Cut(path, "-")
	if !nested {
		record[name] = value
		return
	}
	inner, ok := record[name].(map[string]any)
	if !ok {
		inner = map[string]any{}
		record[name] = inner
	}
	Put(inner, rest, value)
}
