package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/sapsim"
)

// daemon is a `spile run` in a folder of its own.
type daemon struct {
	folder, binary string
	address        string
	process        *exec.Cmd
}

func (d *daemon) path(names ...string) string {
	return filepath.Join(d.folder, filepath.Join(names...))
}

func (d *daemon) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, args...)
	cmd.Dir, cmd.Env = d.folder, append(os.Environ(), "SAP_PASSWORD="+sapsim.Password)
	return cmd
}

// run runs another command beside the daemon.
func (d *daemon) run(ctx context.Context, args ...string) error {
	if out, err := d.command(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("spile %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return nil
}

// during runs the daemon with a configuration for as long as do takes.
func (d *daemon) during(config string, do func() error) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	d.address = free.Addr().String()
	log, err := os.Create(d.path("log"))
	if err = errors.Join(err, free.Close(), os.WriteFile(d.path("spile.yaml"), []byte(config+"listen: "+d.address+"\n"), 0o600)); err != nil {
		return err
	}
	defer log.Close()
	d.process = d.command(context.Background(), "run")
	if d.process.Stderr = log; d.process.Start() != nil {
		return errors.New("the daemon does not start")
	}
	return errors.Join(do(), d.process.Process.Signal(os.Interrupt), d.process.Wait())
}

func odataConnection(sim *sapsim.Server) string {
	return fmt.Sprintf("{kind: odata, url: %q, client: %s, user: %s, password_env: SAP_PASSWORD}", sim.ODataURL(), sapsim.Client, sapsim.User)
}

// usage is what the process takes at one moment.
type usage struct {
	residentMiB, peakMiB, files, goroutines float64
	cpu                                     time.Duration
}

func number(text []byte, label string) (float64, error) {
	match := regexp.MustCompile(`(?m)^` + label + `\s+(\d+)`).FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%s is not reported", label)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

// usage asks only the system, so that it costs the process nothing.
func (d *daemon) usage() (u usage, err error) {
	proc := fmt.Sprintf("/proc/%d/", d.process.Process.Pid)
	status, statusErr := os.ReadFile(proc + "status")
	stat, statErr := os.ReadFile(proc + "stat")
	files, filesErr := os.ReadDir(proc + "fd")
	resident, residentErr := number(status, "VmRSS:")
	peak, err := number(status, "VmHWM:")
	if err := cmp.Or(statusErr, statErr, filesErr, residentErr, err); err != nil {
		return u, err
	}
	const tick, firstTime = 10 * time.Millisecond, 13
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[firstTime:], " "), &user, &system)
	return usage{residentMiB: resident / 1024, peakMiB: peak / 1024, files: float64(len(files)), cpu: (user + system) * tick}, err
}

func (d *daemon) goroutines() (float64, error) {
	reply, err := http.Get("http://" + d.address + "/metrics")
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err
	}
	return number(text, "go_goroutines")
}
