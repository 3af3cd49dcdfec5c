package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/internal/lazy"
	"github.com/spile-agent/spile/source"
)

// A graph that lists or erases is given up after so long and so many polls of silence.
const (
	helperWait  = 10 * time.Second
	helperPolls = 8
)

// listed is a subscription as SAP lists it.
type listed struct {
	ID     string `json:"subscriptionID"`
	Object string `json:"field1"`
	Action string `json:"field2"`
	Name   string `json:"description"`
}

// listing is SAP's subscriptions. It is nil where SAP gave no list, which does
// not mean that there are none.
type listing []listed

func (l listing) find(s subscription) *listed {
	i := slices.IndexFunc(l, func(e listed) bool {
		return strings.EqualFold(e.Name, s.Name) && strings.EqualFold(e.Object, s.Object) && (s.ID == "" || s.ID == e.ID)
	})
	if i < 0 {
		return nil
	}
	return &l[i]
}

// collect runs a helper graph and joins its output until done accepts it.
func (s session) collect(component string, config json.RawMessage, done func(output []byte) bool) (output []byte, err error) {
	err = s.run(operator{component, "out", "string", config}, func(g *graph) error {
		for heard, polls := time.Now(), 0; polls < helperPolls || time.Since(heard) < s.patience; polls++ {
			reply, err := g.poll()
			if output = append(output, strings.Join(reply.packages, "")...); err != nil || reply.closed || done(output) {
				return err
			}
			if reply.packages != nil {
				heard, polls = time.Now(), 0
			}
			pause(s.calls, time.Since(heard))
		}
		return nil
	})
	return output, err
}

func (s session) list() (listing, error) {
	output, err := s.collect(listOperator, []byte(`{"reader":"com.sap.abap.cds.reader"}`), json.Valid)
	if err != nil {
		return nil, fmt.Errorf("list subscriptions: %w", err)
	}
	var list listing
	if array := findKey(output, "subscriptions"); array != nil {
		if err := json.Unmarshal(array, &list); err != nil {
			return nil, fmt.Errorf("list subscriptions: %w", err)
		}
	}
	return list, nil
}

// runEraser returns the eraser's own answer.
func (s session) runEraser(id string) error {
	config, err := json.Marshal(map[string]string{
		"readerObj": "CDS Views", "allSubscrID": "", "tablesSubscrID": "", "cdsSubscrID": id, "odpSubscrID": "",
	})
	if err != nil {
		return err
	}
	_, err = s.collect(eraseOperator, config, func(output []byte) bool { return len(output) > 0 })
	return err
}

func (s session) erase(id string) error {
	err := s.runEraser(id)
	if says(err, "does not exist", "not found") && says(err, strings.ToLower(id)) {
		return nil // an earlier poll has erased it
	}
	return err
}

// madeUpName matches the names that spile gives where the user has chosen none.
var madeUpName = lazy.Regexp(`^` + appID + `(_ONCE)?_[A-Z2-7]{8}$`)

// Subscriptions implements [source.System].
func (c *Connection) Subscriptions(ctx context.Context, subjects []source.Subject) (all []source.Subscription, err error) {
	err = c.visit(ctx, func(s session) error {
		list, err := s.list()
		if list != nil {
			all = c.owners(list, subjects)
		}
		return err
	})
	return all, err
}

// owners says whose each listed subscription is.
func (c *Connection) owners(list listing, subjects []source.Subject) []source.Subscription {
	all := make([]source.Subscription, len(list))
	for i, l := range list {
		all[i] = source.Subscription{ID: l.ID, Object: l.Object, Name: l.Name, Ownership: source.Foreign}
		if madeUpName().MatchString(l.Name) {
			all[i].Ownership = source.Unclaimed
		}
	}
	for _, subject := range subjects {
		var n notes
		if json.Unmarshal(subject.Notes, &n) != nil || n.System != c.Name() {
			continue
		}
		claim := func(s subscription, how source.Ownership) {
			if found := list.find(s); found != nil {
				i := slices.Index(list, *found)
				all[i].Entity, all[i].Ownership = subject.Entity, how
			}
		}
		for _, s := range n.Retired {
			claim(s, source.Unneeded)
		}
		if n.Current != nil && subject.Settings.Object != "" && subject.Settings.Subscribes() {
			claim(*n.Current, source.InUse)
		} else if n.Current != nil {
			claim(*n.Current, source.Unneeded)
		}
	}
	return all
}

// Erase implements [source.System].
func (c *Connection) Erase(ctx context.Context, sub source.Subscription) error {
	return c.visit(ctx, func(s session) error {
		refusal := s.erase(sub.ID)
		if refusal != nil && !is[*engineError](refusal) {
			return refusal
		}
		list, err := s.list()
		switch listed := list.find(subscription{Name: sub.Name, Object: sub.Object, ID: sub.ID}) != nil; {
		case refusal != nil && (listed || list == nil):
			return fmt.Errorf("%w; where a killed reader's graph still holds it, try again once SAP has stopped that", refusal)
		case listed:
			return fmt.Errorf("SAP took the request, and still lists subscription %s; look in DHCDCMON", sub.Name)
		}
		return err
	})
}

// Forget implements [source.System].
func (c *Connection) Forget(data []byte, sub source.Subscription) ([]byte, error) {
	var n notes
	if err := json.Unmarshal(data, &n); err != nil {
		return nil, err
	}
	erased := func(s subscription) bool {
		return listing{{ID: sub.ID, Object: sub.Object, Name: sub.Name}}.find(s) != nil
	}
	if n.Retired = slices.DeleteFunc(n.Retired, erased); n.Current != nil && erased(*n.Current) {
		n.Current = nil
	}
	return json.Marshal(n)
}
