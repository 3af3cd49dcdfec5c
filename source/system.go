package source

import (
	"context"
	"regexp"
	"strings"

	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/rfc"
)

// ErrLogonRefused marks a system's explicit refusal of a logon, never a network
// failure. Whoever meets it returns it, since trying again locks the user.
var ErrLogonRefused = rfc.ErrLogonRefused

// Logon says where a connection leads, in any way that changes when that does.
// A part is empty where the connection does not name it.
type Logon struct{ System, Client, User string }

func (l Logon) String() string {
	text := l.System
	if l.Client != "" {
		text += ", client " + l.Client
	}
	if l.User != "" {
		text += ", as " + l.User
	}
	return text
}

// System is a connection to a live system. Only Erase changes anything there.
type System interface {
	Connection

	// Name is the same for all connections that see the same subscriptions.
	Name() string
	Logon() Logon

	// Check reports on the system, with a finding named [LogonCheck], and on each
	// subject. It fails where it cannot log on, and only there.
	Check(ctx context.Context, subjects []Subject, report func(Finding)) error

	// Search returns at most limit objects whose names match.
	Search(ctx context.Context, pattern Pattern, limit int) ([]Object, error)
	// Describe returns an object's columns, typed as a read would type them.
	Describe(ctx context.Context, s Settings) ([]Field, error)
	// Preview returns at most limit rows.
	Preview(ctx context.Context, s Settings, limit int) (*record.Batch, error)

	// Subscriptions lists what the system keeps, and says whose it is. The list
	// is nil where the system gave none, which does not mean that it is empty.
	Subscriptions(ctx context.Context, subjects []Subject) ([]Subscription, error)
	// Erase removes a subscription, and fails unless the system then lacks it.
	Erase(ctx context.Context, s Subscription) error
	// Forget returns notes without a subscription of theirs that has been erased.
	Forget(notes []byte, s Subscription) ([]byte, error)
}

// Divided is a [System] with several readers, which see different objects.
type Divided interface {
	// For returns the system as the reader of some settings sees it.
	For(Settings) System
}

// Subject is an entity and what its source has noted.
type Subject struct {
	Entity string
	// Settings is zero for state that the configuration no longer names.
	Settings Settings
	// Notes may be empty, or be those of another system or kind of source.
	Notes []byte
}

// LogonCheck is the name of the finding on the logon.
const LogonCheck = "logon"

// Verdict is how a check went.
type Verdict string

// The verdicts. What cannot be found out is Unknown, never OK.
const (
	OK      Verdict = "ok"
	Unknown Verdict = "unknown"
	Failed  Verdict = "failed"
)

// Finding is the result of one check.
type Finding struct {
	// Entity is empty where the finding holds for all.
	Entity  string  `json:"entity"`
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	// Remedy is set where the check failed, unless Detail names it.
	Remedy string `json:"remedy"`
}

// Judge makes a finding that is OK with the given detail, unless there is an error.
func Judge(check, detail string, err error, remedy string) Finding {
	if err != nil {
		return Finding{Check: check, Verdict: Failed, Detail: err.Error(), Remedy: remedy}
	}
	return Finding{Check: check, Verdict: OK, Detail: detail}
}

// Unsure makes a finding of what could not be found out.
func Unsure(check, why string) Finding { return Finding{Check: check, Verdict: Unknown, Detail: why} }

// Of returns the finding as one on an entity.
func (f Finding) Of(entity string) Finding {
	f.Entity = entity
	return f
}

// Pattern matches names in any case. * and % stand for any text, and a pattern
// with neither may be anywhere in the name.
type Pattern string

// Like spells the pattern as SQL's LIKE does, in upper case.
func (p Pattern) Like() string {
	like := strings.ToUpper(strings.ReplaceAll(string(p), "*", "%"))
	if !strings.Contains(like, "%") {
		return "%" + like + "%"
	}
	return like
}

// Matcher returns the test of a name.
func (p Pattern) Matcher() func(name string) bool {
	return regexp.MustCompile("(?is)^" + strings.ReplaceAll(regexp.QuoteMeta(p.Like()), "%", ".*") + "$").MatchString
}

// Object is something that can be read.
type Object struct {
	// Name is as `object:` takes it.
	Name string `json:"object"`
	Text string `json:"text"`
	// Note is what else the system says of it.
	Note string `json:"note"`
}

// Field is a column with what the system says of it.
type Field struct {
	record.Column
	Key bool
	// SourceType is the ABAP type, or the Edm type where only that is known.
	SourceType string
	Text       string
	// Unit names the column with the currency or the unit.
	Unit string
}

// Ownership says whose a subscription is.
type Ownership string

// The kinds of ownership.
const (
	InUse Ownership = "in use"
	// Unneeded is one that an entity made and no longer reads.
	Unneeded Ownership = "not needed"
	// Unclaimed has a name that spile gives, and no state here knows it.
	Unclaimed Ownership = "unclaimed"
	// Foreign cannot be shown to be spile's, and is never erased.
	Foreign Ownership = "not spile's"
)

// Subscription is a queue of changes that a system keeps for a reader.
type Subscription struct {
	ID        string    `json:"id"`
	Object    string    `json:"object"`
	Name      string    `json:"name"`
	Ownership Ownership `json:"ownership"`
	// Entity is set where it is in use or not needed.
	Entity string `json:"entity"`
}
