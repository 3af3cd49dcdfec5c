package kv

import "golang.org/x/sync/errgroup"

// lane runs steps in order in the background, so that a core can prepare the
// next one while the last waits for the disk.
type lane struct{ group errgroup.Group }

// next starts a step once the one before has ended, unless one has failed.
func (l *lane) next(step func() error) error {
	if err := l.group.Wait(); err != nil {
		return err
	}
	l.start(step)
	return nil
}

// start starts a step while there is no other.
func (l *lane) start(step func() error) { l.group.Go(step) }

// finish waits for the last step, and leaves the first failure in err.
func (l *lane) finish(err *error) {
	if failure := l.group.Wait(); *err == nil {
		*err = failure
	}
}
