package odata

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/source"
	"github.com/spile-agent/spile/source/odata/feed"
)

// notes is what the source remembers between rounds.
type notes struct {
	System string `json:"system"`
	// Objects are those that it has subscribed to. One is here before it is in SAP.
	Objects []string `json:"objects,omitempty"`
	subscription
}

// subscription is the latest one.
type subscription struct {
	Object string `json:"object,omitempty"`
	// Load names its initial load, and Shape the properties that the set had then.
	Load  string `json:"load,omitempty"`
	Shape string `json:"shape,omitempty"`
	// First is the token of that load, and Loads are all of loads that SAP listed then.
	First string   `json:"first,omitempty"`
	Loads []string `json:"loads,omitempty"`
	// NoToken is set where the load gave none.
	NoToken bool `json:"no_token,omitempty"`
	// Lists is set where SAP listed First, so that its list says which tokens it has.
	Lists bool `json:"lists,omitempty"`
	// Given is the newest token that has come, and Rewound is set where that was older than the last.
	Given   string `json:"given,omitempty"`
	Rewound bool   `json:"rewound,omitempty"`
	// Asked is the last token that was sent, and Listed is what SAP had before it first was.
	Asked  string   `json:"asked,omitempty"`
	Listed []string `json:"listed,omitempty"`
}

func (n notes) owns(object string) bool {
	return slices.ContainsFunc(n.Objects, func(o string) bool { return strings.EqualFold(o, object) })
}

// takenOver tells whether another reader has followed ours: SAP lists a load
// that is not ours, or has none of our tokens and later ones.
func (s subscription) takenOver(list tokens) bool {
	if s.First == "" {
		return false
	}
	disowned := s.Lists && len(list.without([]string{s.First, s.Asked, s.Given})) == len(list) && !list.allOlder(cmp.Or(s.Given, s.First))
	return disowned || len(list.initial().without(append([]string{s.First}, s.Loads...))) > 0
}

func (list tokens) allOlder(than string) bool {
	return !slices.ContainsFunc(list, func(t token) bool { return !older(t.Name, than) })
}

// datedToken is the form in which tokens have been seen, which starts with a time.
var datedToken = lazy.Regexp(`^D\d{14}_\d{9}$`)

// older tells whether a token is known to be from before another.
func older(token, other string) bool {
	const dated = len("D20260314093005")
	return datedToken().MatchString(token) && datedToken().MatchString(other) && token[:dated] < other[:dated]
}

// flag is a boolean, in JSON's spelling or in ABAP's.
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	text := strings.Trim(string(data), `"`)
	if *f = text == "true" || text == "X"; !bool(*f) && !slices.Contains([]string{"false", "", " "}, text) {
		return fmt.Errorf("%.20s is neither true nor false", data)
	}
	return nil
}

type token struct {
	Name      string `json:"DeltaToken"`
	CreatedAt string
	Initial   flag `json:"IsInitialLoad"`
}

// tokens is SAP's list of a subscription's tokens. It is nil where that is not known.
type tokens []token

func (s *session) tokens(ctx context.Context, set *entitySet) (tokens, error) {
	list, err := collect[token](ctx, s, s.jsonAddress(set.path("DeltaLinksOf")))
	if err != nil {
		return nil, err
	}
	return append(tokens{}, list...), nil
}

// tokensIfAny returns nil where SAP declines to list the tokens.
func (s *session) tokensIfAny(ctx context.Context, set *entitySet) (tokens, error) {
	list, err := s.tokens(ctx, set)
	if _, declined := errors.AsType[*statusError](err); declined && !errors.Is(err, source.ErrLogonRefused) && !isPassing(err) {
		return nil, nil
	}
	return list, err
}

func (list tokens) names() (names []string) {
	for _, t := range list {
		names = append(names, t.Name)
	}
	return names
}

func (list tokens) initial() tokens {
	return slices.DeleteFunc(slices.Clone(list), func(t token) bool { return !bool(t.Initial) })
}

func (list tokens) without(names []string) tokens {
	known := make(map[string]bool, len(names))
	for _, name := range names {
		known[name] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(t token) bool { return known[t.Name] })
}

// ofLoad returns the token of the initial load that has just ended, or nothing.
func (list tokens) ofLoad(before tokens) string {
	if fresh := list.without(before.names()); len(fresh) == 1 && before != nil {
		return fresh[0].Name
	}
	var newest token
	for _, t := range list.initial() {
		at, _ := feed.Instant([]byte(t.CreatedAt))
		if best, _ := feed.Instant([]byte(newest.CreatedAt)); !at.Before(best) {
			newest = t
		}
	}
	return newest.Name
}

// function calls a function of the service and returns its flag.
func (s *session) function(ctx context.Context, set *entitySet, prefix, result string) (value bool, err error) {
	err = s.get(ctx, s.jsonAddress(set.path(prefix)), http.Header{"Accept": {"application/json"}}, func(body *bufio.Reader) error {
		if err := requireJSON(body); err != nil {
			return err
		}
		// What the result is wrapped in is not known.
		for decoder := json.NewDecoder(io.LimitReader(body, failureSize)); ; {
			name, err := decoder.Token()
			if err != nil {
				return fmt.Errorf("the reply has no %s", result)
			}
			if name == result {
				return decoder.Decode((*flag)(&value))
			}
		}
	})
	return value, err
}

func (s *session) subscribed(ctx context.Context, set *entitySet) (bool, error) {
	return s.function(ctx, set, "SubscribedTo", "SubscribedFlag")
}

// notesOf returns no notes where they are not of this connection.
func (c *Connection) notesOf(data []byte) (n notes) {
	if json.Unmarshal(data, &n) != nil || n.System != c.Name() {
		return notes{}
	}
	return n
}

// Subscriptions implements [source.System]. ODP has no list of them, so each
// object that a subject reads or has read is asked. The id is the object.
func (c *Connection) Subscriptions(ctx context.Context, subjects []source.Subject) (all []source.Subscription, err error) {
	var objects []string
	all = []source.Subscription{}
	for _, subject := range subjects {
		for _, object := range append(c.notesOf(subject.Notes).Objects, subject.Settings.Object) {
			if object != "" && !(notes{Objects: objects}).owns(object) {
				objects = append(objects, object)
			}
		}
	}
	err = c.visit(ctx, browsePatience, func(s *session) error {
		for _, object := range objects {
			set, err := s.entitySet(ctx, object)
			if hasStatus(err, http.StatusForbidden, http.StatusNotFound) && !slices.ContainsFunc(subjects, func(s source.Subject) bool { return c.notesOf(s.Notes).owns(object) }) {
				continue // it has never been read
			} else if err != nil {
				return err
			}
			found, err := s.subscription(ctx, object, set, subjects)
			if err != nil {
				return err
			}
			if found != nil {
				all = append(all, *found)
			}
		}
		return nil
	})
	return all, err
}

// subscription returns the user's subscription to a set, or nil.
func (s *session) subscription(ctx context.Context, object string, set *entitySet, subjects []source.Subject) (*source.Subscription, error) {
	if !set.Tracked {
		return nil, nil
	}
	if subscribed, err := s.subscribed(ctx, set); err != nil || !subscribed {
		return nil, err
	}
	list, err := s.tokensIfAny(ctx, set)
	found := &source.Subscription{ID: object, Object: object, Name: s.logonName(), Ownership: source.Foreign}
	for _, subject := range subjects {
		n := s.notesOf(subject.Notes)
		latest := strings.EqualFold(n.Object, object)
		switch {
		case !n.owns(object) || latest && n.takenOver(list) || found.Ownership == source.InUse:
		case latest && strings.EqualFold(subject.Settings.Object, object) && subject.Settings.Subscribes():
			found.Entity, found.Ownership = subject.Entity, source.InUse
		default:
			found.Entity, found.Ownership = subject.Entity, source.Unneeded
		}
	}
	return found, err
}

// Erase implements [source.System].
func (c *Connection) Erase(ctx context.Context, sub source.Subscription) error {
	return c.visit(ctx, browsePatience, func(s *session) error {
		set, err := s.entitySet(ctx, sub.Object)
		if err != nil {
			return err
		}
		if _, err := s.function(ctx, set, terminatePrefix, "ResultFlag"); err != nil {
			return err
		}
		subscribed, err := s.subscribed(ctx, set)
		if subscribed {
			return fmt.Errorf("SAP took the request, and still has the subscription to %s; look in ODQMON", sub.Object)
		}
		return err
	})
}

// Forget implements [source.System].
func (c *Connection) Forget(data []byte, sub source.Subscription) ([]byte, error) {
	n := c.notesOf(data)
	n.Objects = slices.DeleteFunc(n.Objects, func(o string) bool { return strings.EqualFold(o, sub.Object) })
	if strings.EqualFold(n.Object, sub.Object) {
		n.subscription = subscription{}
	}
	return json.Marshal(n)
}
