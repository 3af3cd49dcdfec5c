package deltalake

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"time"
)

// abandoned is the least age of a file in no commit, at which no writer is about to commit it.
const abandoned = 24 * time.Hour

// nameOf returns the name of the file at an action's path. That of a file elsewhere is in no list.
func nameOf(path string) string {
	name, _ := url.PathUnescape(path)
	return name
}

// cleanData deletes the files that left the table longer ago than the retention, and
// spile's own that never reached it.
func (t *table) cleanData(ctx context.Context, now time.Time, retention time.Duration) error {
	expired := map[string]bool{}
	for name, e := range t.there {
		expired[name] = dataName().MatchString(name) && now.Sub(e.Modified) > max(retention, abandoned)
	}
	for path, r := range t.removed {
		expired[nameOf(path)] = now.Sub(time.UnixMilli(r.Deleted)) > retention
	}
	for path := range t.live {
		delete(expired, nameOf(path))
	}
	return t.delete(ctx, func(name string) bool { return expired[name] })
}

// cleanLog deletes what comes before the newest checkpoint that is older than the retention.
func (t *table) cleanLog(ctx context.Context, now time.Time, retention time.Duration) error {
	var first int64
	for version, names := range t.checkpoints() {
		if now.Sub(t.there[names[0]].Modified) > retention {
			first = max(first, version)
		}
	}
	return t.delete(ctx, func(name string) bool {
		version := versionOf(name)
		return version != none && version < first
	})
}

// delete goes in order, so that a log never has a gap.
func (t *table) delete(ctx context.Context, chosen func(name string) bool) error {
	for _, name := range slices.Sorted(maps.Keys(t.there)) {
		if !chosen(name) {
			continue
		}
		if err := t.Remove(ctx, t.path(name)); err != nil {
			return err
		}
		delete(t.there, name)
	}
	return nil
}
