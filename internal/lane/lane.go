// Package lane lets one core prepare a step while another takes the step before.
package lane

import "golang.org/x/sync/errgroup"

// Lane runs steps in order in the background.
type Lane struct{ group errgroup.Group }

// Next starts a step once the one before has ended, unless one has failed.
func (l *Lane) Next(step func() error) error {
	if err := l.group.Wait(); err != nil {
		return err
	}
	l.group.Go(step)
	return nil
}

// Finish waits for the last step, and leaves the first failure in err.
func (l *Lane) Finish(err *error) {
	if failure := l.group.Wait(); *err == nil {
		*err = failure
	}
}
