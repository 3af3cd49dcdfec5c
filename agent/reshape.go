package agent

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/kv"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/record/shape"
	"github.com/spile-agent/spile/source"
)

// stagedSuffix follows an entity's name in that of its staged deletes.
const stagedSuffix = "_DELETED_DATA"

const reshaping = "its filter, columns or treatment of deletes have changed"

func (e *Entity) stages() bool { return e.Deletes == kv.Stage || e.Archived == kv.Stage }

// suffixes returns what follows the entity's name in that of each of its tables.
func (e *Entity) suffixes() []string {
	if e.stages() {
		return []string{"", stagedSuffix}
	}
	return []string{""}
}

func (e *Entity) options() kv.Options {
	o := kv.Options{Deletes: e.Deletes, Archived: e.Archived}
	for _, t := range e.Targets {
		o.Journal = o.Journal || t.ReadsChanges()
	}
	return o
}

// shape returns what the state remembers of the entity's form. A filter may hold
// values that are to be pseudonyms, so it has only digests.
func (e *Entity) shape() kv.Shape {
	digest := func(text string) string {
		if text == "" {
			return ""
		}
		return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:16]
	}
	form := e.Shape.Form()
	if e.Deletes != kv.Remove || e.Archived != kv.Remove {
		form += fmt.Sprint(e.Deletes, e.Archived)
	}
	return kv.Shape{Filter: digest(e.Shape.Filter.String()), Form: digest(form)}
}

// reshaped tells whether stored rows have another form than the configuration gives.
func (e *Entity) reshaped(state kv.State, schema *record.Schema) bool {
	return state.Origin != nil && (state.Shape != e.shape() || slices.ContainsFunc(schema.Columns, e.reveals))
}

// reveals tells whether a stored pseudonym is to be clear text again.
func (e *Entity) reveals(c record.Column) bool {
	return c.Pseudonym && !slices.ContainsFunc(e.Shape.Pseudonymize, func(name string) bool { return strings.EqualFold(name, c.Origin()) })
}

// protect reads the secret, and takes any clear text of pseudonymized columns off the disk.
func (r *round) protect(ctx context.Context) error {
	e := r.entity
	state, stateErr := r.store.State()
	schema, err := r.store.Schema()
	if err = cmp.Or(stateErr, err); err != nil || len(e.Shape.Pseudonymize) == 0 && state.Secret == "" {
		return err
	}
	if (e.Deletes != kv.Remove || e.Archived != kv.Remove) && !r.request.Reload && !state.Reload && slices.ContainsFunc(schema.KeyOnly().Columns, e.reveals) {
		return fmt.Errorf("%w: a column of the key is no longer in `pseudonymize`, so the rows that were kept after their delete would be lost; "+
			"put it back, or run `spile reload %s`", ErrHeld, e.Name)
	}
	if len(e.Shape.Pseudonymize) == 0 {
		// The secret may be gone too, so what it has sealed is not needed any more.
		return cmp.Or(r.store.Restart(reshaping), r.store.Control(func(c *kv.Control) { c.Secret = "" }))
	}
	if r.seal, err = r.agent.Config.seal(); err != nil {
		return err
	}
	switch {
	case state.Secret != "" && state.Secret != r.seal.print:
		r.seal = nil
		return fmt.Errorf("%w: the secret is not the one that the stored pseudonyms were made with, and under another no join would survive; "+
			"put it back, or start afresh with `spile drop --purge %s` and `spile reload %[2]s`", ErrHeld, e.Name)
	case state.Secret != "" && shape.Clear(schema, e.Shape.Pseudonymize) == nil:
		return nil
	}
	if _, used, err := r.store.Usage(); err != nil {
		return err
	} else if err := needRoom(e.folder(), 4*used, "the stored rows cannot be given pseudonyms"); err != nil {
		return err
	}
	if state.Rows > 0 {
		r.agent.show(Progress{e.Name, "giving the stored rows pseudonyms", state.Rows})
	}
	err = r.store.Rewrite(func(b *record.Batch) (*record.Batch, error) {
		return shape.Pseudonymize(b, e.Shape.Pseudonymize, r.seal.secret)
	}, func(c *kv.Control) {
		c.Secret, c.Position, c.Error = r.seal.print, r.seal.position(c.Position), ""
		for name, d := range c.Deliveries {
			d.Error = ""
			c.Deliveries[name] = d
		}
	})
	var openErr error
	r.store, openErr = r.agent.openToWrite(ctx, e, e.options())
	return cmp.Or(err, openErr)
}

// holdsClearText fails where rows must not leave the store yet.
func (e *Entity) holdsClearText(schema *record.Schema) error {
	if plain := shape.Clear(schema, e.Shape.Pseudonymize); plain != nil {
		return fmt.Errorf("the stored rows still hold the clear text of %s; `spile recover %s` gives them pseudonyms", schema.Columns[plain[0]].Name, e.Name)
	}
	return nil
}

// reshape owes a reconcile where the configuration gives the rows another form.
func (r *round) reshape() error {
	e := r.entity
	state, stateErr := r.store.State()
	schema, schemaErr := r.store.Schema()
	spilled, err := r.store.Spilled()
	if err = cmp.Or(stateErr, schemaErr, err); err != nil || !e.reshaped(state, schema) || state.Reshaping && state.Shape == e.shape() {
		return err
	}
	// What was read for the old form may lack what the new one needs.
	if state.Load != nil || slices.ContainsFunc(spilled, func(s kv.Spilled) bool { return !s.Aside }) {
		if err := r.store.Restart(reshaping); err != nil {
			return err
		}
	}
	return r.store.Control(func(c *kv.Control) {
		c.Refiltering = c.Refiltering || c.Shape.Filter != e.shape().Filter
		c.Shape, c.Reshaping, c.Reload, c.Owed, c.Failures = e.shape(), true, true, reshaping, kv.Failures{}
	})
}

// shaped returns a package's rows in the entity's form.
func (r *round) shaped(j job) (*record.Batch, error) {
	var secret shape.Secret
	if r.seal != nil {
		secret = r.seal.secret
	}
	if j.pkg.Phase == source.Keys {
		return r.entity.Shape.Keys(j.rows.Rows, secret)
	}
	return r.entity.Shape.Apply(j.rows.Rows, j.rows.Omitted, secret)
}

// Cleared is what clearing an entity's staged deletes did.
type Cleared struct {
	Entity string `json:"entity"`
	// Cleared counts the deletes, and Removed their rows, which are fewer where a key was made again.
	Cleared int64 `json:"cleared"`
	Removed int64 `json:"removed"`
}

// ClearDeleted applies the deletes that were staged up to a moment, forgets them,
// and publishes. It does not call SAP.
func (a *Agent) ClearDeleted(ctx context.Context, entity string, upTo time.Time) (Cleared, error) {
	e, err := a.entity(entity)
	if err != nil {
		return Cleared{}, err
	}
	c := Cleared{Entity: e.Name}
	r, err := a.begin(ctx, e, SyncRequest{Offline: true})
	if err == nil {
		c.Cleared, c.Removed, err = r.store.ClearStaged(upTo)
	}
	return c, e.blame(r.end(ctx, err, true).Err)
}
