package main

import (
	"context"
	"fmt"
	"io"
	"os"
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

// background starts a program that runs until it is stopped, and returns what it prints.
func background(ctx context.Context, program string, args ...string) (stdout io.Reader, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second
	if stdout, err = cmd.StdoutPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return stdout, func() { cancel(); _ = cmd.Wait() }, nil
}
