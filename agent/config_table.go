package agent

import (
	"maps"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/spile-agent/spile/record/filter"
	"github.com/spile-agent/spile/source"
)

// tableKeys are the settings of tables and views. Each replaces its default as a whole.
func tableKeys(t *source.TableSettings) Keys {
	const century = 36500
	return Keys{
		"reader":                    Choice(&t.Reader, map[string]string{source.TableReader: source.TableReader, source.PipelineReader: source.PipelineReader}),
		"amounts":                   Choice(&t.StoredAmounts, map[string]bool{"shifted": false, "stored": true}),
		"ignore_deletes_after_days": Whole(&t.IgnoreDeletesAfterDays, 1, century, ""),
		"find_deletes": func(s Section) error {
			switch text, _ := s.text(); strings.ToLower(text) {
			case "auto":
				t.FindDeletes = source.FindDeletesAuto
			case "off":
				t.FindDeletes = source.FindDeletesOff
			default:
				return Duration(&t.FindDeletes)(s)
			}
			return nil
		},
		"watermark": func(s Section) error {
			w := &source.Watermark{}
			t.Watermark = w
			return s.readShort("column", joinKeys(&w.Join, Keys{"column": List(&w.Columns), "time": List(&w.Times), "lag": Duration(&w.Lag)}))
		},
		"change_documents": func(s Section) error {
			d := &source.ChangeDocuments{}
			t.ChangeDocuments = d
			return s.readShort("class", joinKeys(&d.Join, Keys{"class": Text(&d.Class), "lag": Duration(&d.Lag)}), "class")
		},
		"change_log": func(s Section) error {
			l := &source.ChangeLog{}
			t.ChangeLog = l
			return s.readShort("table", Keys{
				"table": Text(&l.Log), "of": Text(&l.Table), "on": pairs(&l.On), "lag": Duration(&l.Lag), "mapping": loggedTables(&l.Mapping),
			})
		},
		"initial_join": func(s Section) error {
			j := &source.InitialJoin{}
			t.InitialJoin = j
			return s.Read(joinKeys(&j.Join, Keys{"filter": Parsed(&j.Filter, filter.Parse)}), "table", "filter")
		},
	}
}

// readShort is Read, but takes anything other than a mapping as the value of one key.
func (s Section) readShort(key string, keys Keys, required ...string) error {
	if s.node.Kind != yaml.MappingNode {
		return keys[key](s)
	}
	return s.Read(keys, required...)
}

func joinKeys(j *source.Join, others Keys) Keys {
	keys := Keys{"table": Text(&j.Table), "on": pairs(&j.On)}
	maps.Copy(keys, others)
	return keys
}

// pairs stores a mapping of the entity's columns to another table's, or a list of the names that they share.
func pairs(into *[]source.Pair) Setting {
	return func(s Section) error {
		if s.node.Kind != yaml.MappingNode {
			var names []string
			err := List(&names)(s)
			for _, name := range names {
				*into = append(*into, source.Pair{Own: name, Other: name})
			}
			return err
		}
		entries, err := s.entries()
		*into = make([]source.Pair, len(entries))
		for i := 0; err == nil && i < len(entries); i++ {
			(*into)[i].Own = entries[i].name
			err = Text(&(*into)[i].Other)(entries[i].value)
		}
		return err
	}
}

func loggedTables(into *[]source.Logged) Setting {
	return func(s Section) error {
		if s.node.Kind != yaml.SequenceNode {
			return s.Errorf("mapping must be a list such as [{of: TABLE, on: {VIEW_COLUMN: KEY_COLUMN}}]")
		}
		*into = make([]source.Logged, len(s.node.Content))
		for i, item := range s.node.Content {
			l := &(*into)[i]
			if err := s.child(item, s.what).Read(Keys{"table": Text(&l.Log), "of": Text(&l.Table), "on": pairs(&l.On)}, "of"); err != nil {
				return err
			}
		}
		return nil
	}
}

// settleCapture takes a capture method that is not named from its own setting, or else from the connection.
func settleCapture(s *source.Settings, c source.Connection) {
	d, defaults := c.(source.Defaulter)
	switch t := s.Table; {
	case s.Capture != "":
	case t.ChangeLog != nil:
		s.Capture = source.ByChangeLog
	case t.ChangeDocuments != nil:
		s.Capture = source.ByChangeDocuments
	case t.Watermark != nil:
		s.Capture = source.ByWatermark
	case defaults:
		s.Capture = d.DefaultCapture(*s)
	}
}
