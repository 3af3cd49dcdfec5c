package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spile-agent/spile/campaign/linux"
)

// profile is what a command does when nothing goes wrong.
type profile struct {
	// commits counts its syncs, renames and links, and scratchSyncs those of sorted runs.
	commits, scratchSyncs int
	requests              int
	took                  time.Duration
}

// fault is something that can go wrong at any of a number of places in a run.
type fault struct {
	name string
	// kills is set for a SIGKILL, and mounts where the disk must be a tmpfs.
	kills, mounts bool
	// timed is set where the places are moments, which the tracer would stretch.
	timed  bool
	places func(profile) int
	// strike runs a command, and tells whether that lasted until the fault.
	strike func(ctx context.Context, s *site, args []string, place int) (o outcome, landed bool, err error)
}

func killAtMoment() fault {
	return fault{
		name: "kill at a random moment", kills: true, timed: true,
		places: func(p profile) int { return int(p.took.Microseconds()) },
		strike: func(ctx context.Context, s *site, args []string, place int) (outcome, bool, error) {
			ctx, cancel := context.WithTimeout(ctx, time.Duration(place)*time.Microsecond)
			defer cancel()
			o, err := s.run(ctx, args, nil)
			return o, o.Killed, err
		},
	}
}

// commitPlaces counts one place just before each commit point, and one just after.
func commitPlaces(p profile) int { return 2 * p.commits }

// atCommit runs a command, and acts once at one of its commit places.
func atCommit(ctx context.Context, s *site, args []string, place int, act func(*os.Process) error) (o outcome, reached bool, err error) {
	var actErr error
	o, err = s.run(ctx, args, func(p *os.Process, c linux.Call) {
		if !c.Commits() {
			return
		}
		if place--; place == -1 {
			s.note("the fault strikes at the %s of %s (done: %t)", c.Kind, strings.TrimPrefix(c.Path, s.folder), c.Done)
			reached, actErr = true, act(p)
		}
	})
	return o, reached, errors.Join(err, actErr)
}

func killAtCommit() fault {
	return fault{
		name: "kill at a commit point", kills: true, places: commitPlaces,
		strike: func(ctx context.Context, s *site, args []string, place int) (outcome, bool, error) {
			o, _, err := atCommit(ctx, s, args, place, (*os.Process).Kill)
			return o, o.Killed, err
		},
	}
}

func networkFault(name string, m mishap) fault {
	return fault{
		name: name, places: func(p profile) int { return p.requests },
		strike: func(ctx context.Context, s *site, args []string, place int) (outcome, bool, error) {
			s.harm(place, m)
			o, err := s.run(ctx, args, nil)
			return o, o.requests > place, err
		},
	}
}

func lostReply() fault { return networkFault("lost reply", replyLost) }

// room is what a full disk has left, so that some writes are cut short.
func room(place int) int64 { return int64(place%3) * 8 << 10 }

// fullDisk fills the disk in mid-run, behind the back of any check for room. It
// has landed only if the run failed.
func fullDisk() fault {
	return fault{
		name: "full disk (tmpfs)", mounts: true, places: commitPlaces,
		strike: func(ctx context.Context, s *site, args []string, place int) (outcome, bool, error) {
			o, reached, err := atCommit(ctx, s, args, place, func(*os.Process) error { return fill(s.disk(), room(place)) })
			return o, reached && o.Code != 0, errors.Join(err, linux.LeaveRoom(s.disk(), 1<<30))
		},
	}
}

// fill tries again where another thread's write has outgrown the size in between.
func fill(folder string, free int64) (err error) {
	for range 10 {
		if err = linux.LeaveRoom(folder, free); err == nil {
			break
		}
	}
	return err
}

// sizeLimit is the full disk that needs no privilege.
func sizeLimit() fault {
	return fault{
		name: "full disk (file size limit)", places: commitPlaces,
		strike: func(ctx context.Context, s *site, args []string, place int) (outcome, bool, error) {
			o, reached, err := atCommit(ctx, s, args, place, func(p *os.Process) error { return linux.LimitFileSize(p, 4*room(place)) })
			return o, reached && o.Code != 0, err
		},
	}
}

// otherFaults lists those that are no kill.
func otherFaults(mayMount bool) []fault {
	faults := []fault{lostReply(), networkFault("reply cut off", replyCut), networkFault("dropped connection", requestDropped), sizeLimit()}
	if mayMount {
		faults = append(faults, fullDisk())
	}
	return faults
}
