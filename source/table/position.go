package table

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spile-agent/spile/source"
)

// position is where capture and a full read stand. Each package carries all of
// it, so that it moves in the transaction that applies the rows.
type position struct {
	// Capture and Definition are digests of the settings and of the table.
	Capture    string `json:"capture,omitempty"`
	Definition string `json:"definition,omitempty"`
	// Since is the system's clock before changes were last taken to their end. It is zero without capture.
	Since time.Time `json:"since,omitzero"`
	// Shifted is the last time by which the system's zone may have changed its offset.
	Shifted time.Time               `json:"shifted,omitzero"`
	Logs    map[string]*logPosition `json:"logs,omitempty"`
	// Compared is when all keys were last read, and Took how long a comparison of them took.
	Compared time.Time     `json:"compared,omitzero"`
	Took     time.Duration `json:"took,omitempty"`
	Load     *progress     `json:"load,omitempty"`
}

// progress is how far a full read has come.
type progress struct {
	Read string `json:"read"`
	// Request is a digest of what it asks for.
	Request string `json:"request"`
	// Joining is set while it follows the initial join.
	Joining bool `json:"joining,omitempty"`
	// After ends the last complete key range. It is bytes, since JSON would mend text that is not UTF-8.
	After [][]byte `json:"after,omitempty"`
	// Beyond is set where rows after that have been staged too.
	Beyond bool `json:"beyond,omitempty"`
}

func (p *progress) after() (cells []string) {
	for _, cell := range p.After {
		cells = append(cells, string(cell))
	}
	return cells
}

// pass notes a page that ends at a key, or at none.
func (p *progress) pass(through []string) {
	if p.Beyond = through == nil; through != nil {
		p.After = nil
	}
	for _, cell := range through {
		p.After = append(p.After, []byte(cell))
	}
}

func parsePosition(text string) (p position, err error) {
	if text != "" && json.Unmarshal([]byte(text), &p) != nil {
		err = fmt.Errorf("%w: the stored position is not a table's; run `spile reload`", source.ErrHeld)
	}
	return p, err
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// captureDigest changes with any setting that decides which rows come.
func captureDigest(s source.Settings) string {
	t, parts := s.Table, []string{s.Capture}
	if t.Watermark != nil {
		parts = append(parts, fmt.Sprint("watermark", *t.Watermark))
	}
	if t.ChangeDocuments != nil {
		parts = append(parts, fmt.Sprint("documents", *t.ChangeDocuments))
	}
	if t.ChangeLog != nil {
		parts = append(parts, fmt.Sprint("log", *t.ChangeLog))
	}
	return digest(strings.ToUpper(strings.Join(parts, "\n")), joinDigest(s))
}

func joinDigest(s source.Settings) string {
	if j := s.Table.InitialJoin; j != nil {
		return digest(strings.ToUpper(fmt.Sprint(j.Join)), j.Filter.String())
	}
	return ""
}

// definitionDigest changes when a column is added, dropped or retyped, or the key
// or a watermark's annotation is another. A column's place plays no part.
func (t *Table) definitionDigest() string {
	var columns []string
	for _, f := range t.Fields {
		columns = append(columns, fmt.Sprintln(f.Name, f.Type, f.SourceType))
	}
	slices.Sort(columns)
	return digest(digest(columns...), digest(t.Key...), t.Annotations[byElement+"NAME"], t.Version)
}

// definition is that of the entity's table, and the version of each table with a log.
func (r *round) definition() string {
	parts := []string{r.table.definitionDigest()}
	for _, m := range r.methods {
		if l, ok := m.(*changeLog); ok {
			parts = append(parts, l.Base.Version)
		}
	}
	return digest(parts...)
}

// notes returns the digest of the capture settings. An entity that a full read does not
// bring all rows to also keeps its position there, since a reload drops the stored one.
func (r *round) notes() ([]byte, error) {
	if !r.DeltaOnly && r.Table.InitialJoin == nil {
		return []byte(r.at.Capture), nil
	}
	at, err := json.Marshal(r.at)
	return append([]byte(r.at.Capture+strings.ToUpper(r.Object)), at...), err
}

// recall takes the position from the notes, if they have one for these settings.
func (r *round) recall() error {
	notes, err := r.Notes()
	if text, has := strings.CutPrefix(string(notes), captureDigest(r.Settings)+strings.ToUpper(r.Object)+"{"); has && err == nil {
		r.at, err = parsePosition("{" + text)
	}
	return err
}
