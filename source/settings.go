package source

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/filter"
)

// Compare is the capture method that reads everything in each round.
const Compare = "compare"

// Settings is what the configuration says of an entity's source.
type Settings struct {
	Object string
	// Capture names how changes are found, in lower case. Empty is the source's own way.
	Capture string
	// Key overrides the source's own key. With NoKey the rows have none.
	Key   []string
	NoKey bool
	// Hint is the entity's filter, where a full read may leave out the rows that
	// fail it. Changes must come whether they pass or not.
	Hint *filter.Expr
	// Wants, if set, tells whether a column outside the key is needed.
	Wants func(column string) bool
	// TimeOfDay is the kind that times become.
	TimeOfDay record.Kind
	// InitialOnly asks for a full read and no changes.
	InitialOnly bool
	// DeltaOnly asks for changes and no first load.
	DeltaOnly  bool
	Subscriber string
	// AllowUnreleased lets an object be read that SAP lists as not released.
	AllowUnreleased bool
	Table           TableSettings

	PrepareTimeout time.Duration // the longest wait for a package that must come
	QuietPeriod    time.Duration // the silence that ends a round
	RoundLimit     time.Duration // after this, a round ends at its next empty poll
	// PackageRows is the most rows to ask for at once. With 0, it is what makes
	// about PackageBytes.
	PackageRows  int
	PackageBytes int
}

// Compares tells whether each round is a full read.
func (s Settings) Compares() bool { return !s.InitialOnly && (s.Capture == Compare || s.NoKey) }

// Subscribes tells whether the source is asked for its changes.
func (s Settings) Subscribes() bool { return !s.InitialOnly && !s.Compares() }

// CheckCapture fails unless the capture method is the source's own, or [Compare].
func (s Settings) CheckCapture(own string) error {
	switch {
	case s.DeltaOnly && !s.Subscribes():
		return errors.New("`load: delta` takes only changes, and so cannot go with `capture: compare` or `key: none`")
	case s.Capture == own && s.NoKey && !s.InitialOnly:
		return fmt.Errorf("`capture: %s` applies changes by key, and so cannot go with `key: none`", own)
	case s.Table.Needed() != "":
		return fmt.Errorf("`%s` is for tables and views, which an sql connection reads, or an rfc connection with `reader: table`", s.Table.Needed())
	case s.Capture != "" && s.Capture != own && s.Capture != Compare:
		return fmt.Errorf("this kind of connection has no capture method %q; known are %s and %s", s.Capture, own, Compare)
	}
	return nil
}

// ErrNoKey means that neither the source nor the configuration names a key.
var ErrNoKey = errors.New("the source names no key")

// Schema gives columns the configured key, or else the first of the source's that is not empty.
func (s Settings) Schema(columns []record.Column, keys ...[]string) (*record.Schema, error) {
	if s.NoKey {
		return record.NewSchema(columns, nil)
	}
	for _, key := range append([][]string{s.Key}, keys...) {
		if len(key) > 0 {
			return record.NewSchema(columns, key)
		}
	}
	return nil, fmt.Errorf("%w; set `key:` to columns that are unique together, or to `none`", ErrNoKey)
}

// JudgeKey is the finding on what [Settings.Schema] returned.
func JudgeKey(schema *record.Schema, err error) Finding {
	detail := "none: each full read replaces all rows"
	if err == nil && len(schema.Key) > 0 {
		detail = strings.Join(schema.KeyNames(), ", ")
	}
	return Judge("key", detail, err, "")
}

// JudgeFullReads is the finding on the deletes of an entity that does not subscribe.
func (s Settings) JudgeFullReads() Finding {
	if s.InitialOnly {
		return Judge("deletes", "not needed: `load: initial` takes no changes", nil, "")
	}
	return Judge("deletes", "found by reading everything in each round", nil, "")
}

// RowsPerPackage returns how many rows of about so many bytes to ask for at once.
func (s Settings) RowsPerPackage(rowBytes int) int {
	const sapDefault = 50_000
	if s.PackageRows > 0 {
		return s.PackageRows
	}
	return min(max(s.PackageBytes/rowBytes, 1), sapDefault)
}
