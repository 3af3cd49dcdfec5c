package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// unchanging times a command, and fails if the entity's position has moved, since any target would then be written.
func unchanging(args ...string) func(context.Context, trial) (outcome, error) {
	return func(ctx context.Context, t trial) (outcome, error) {
		s := t.tool.(spile)
		before, beforeErr := s.status(ctx, t.dir)
		o, err := s.command(ctx, t.dir, args...)
		after, afterErr := s.status(ctx, t.dir)
		if err = errors.Join(beforeErr, err, afterErr); err == nil && before != after {
			err = fmt.Errorf("the entity went from %v to %v", before, after)
		}
		return o, err
	}
}

func backup(ctx context.Context, t trial) (outcome, error) {
	to := filepath.Join(t.dir, "backup")
	defer os.RemoveAll(to)
	return unchanging("backup", to)(ctx, t)
}

// served times a command while the daemon runs.
func served(command func(context.Context, trial) (outcome, error)) func(context.Context, trial) (outcome, error) {
	return func(ctx context.Context, t trial) (outcome, error) {
		s := t.tool.(spile)
		_, stop, err := background(ctx, s.binary, "-c", configIn(t.dir), "run")
		if err != nil {
			return outcome{}, err
		}
		defer stop()
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			if _, err := os.Stat(filepath.Join(t.state(), "daemon.sock")); err == nil {
				break
			} else if time.Now().After(deadline) {
				return outcome{}, err
			}
		}
		// This waits for the daemon's first round.
		if _, err := s.command(ctx, t.dir, "sync"); err != nil {
			return outcome{}, err
		}
		return command(ctx, t)
	}
}
