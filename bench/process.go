package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// outcome is what one process printed and cost.
type outcome struct {
	stdout string
	wall   time.Duration
	// peakRSS is in bytes, and 0 where the system does not report it.
	peakRSS int64
}

func execute(ctx context.Context, program string, args ...string) (outcome, error) {
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start := time.Now()
	err := cmd.Run()
	wall := time.Since(start)
	if err != nil {
		return outcome{}, fmt.Errorf("%s: %w\n%s%s", program, err, &stdout, &stderr)
	}
	return outcome{strings.TrimSpace(stdout.String()), wall, peakRSS(cmd.ProcessState)}, nil
}
