package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/spile-agent/spile/agent"
	"github.com/spile-agent/spile/internal/fixture"
	"github.com/spile-agent/spile/kinds"
)

const (
	addConnections = "connections: {s4: {kind: rfc, driver: builtin, params: {ashost: sap.example.com, sysnr: 00, client: 100, user: U}, password_env: P}}"
	addPreamble    = addConnections + "\ndefaults: {connection: s4}\n"
)

func configToAddTo(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "spile.yaml")
	fixture.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// afterAdding returns the file's text, also where that fails.
func afterAdding(t *testing.T, path string, request agent.Addition) (string, error) {
	_, err := agent.Add(path, kinds.All(), request)
	text, readErr := os.ReadFile(path)
	fixture.Check(t, readErr)
	return string(text), err
}

func TestAddKeepsTheRestOfTheFile(t *testing.T) {
	const block = "  x:\n    object: X\n"
	// « » marks what is added, and ‹ › what is removed.
	layouts := map[string]string{
		"absent":            addPreamble + "# the end\n«entities:\n" + block + "»",
		"no final newline":  addPreamble + "entities:\n  a:\n    object: A«\n  x:\n    object: X»",
		"empty":             "entities: # none yet\n«" + block + "»\n# Systems\n" + addPreamble,
		"empty and last":    addPreamble + "entities:«\n  x:\n    object: X»",
		"null":              addPreamble + "Entities:‹ ~›\n«" + block + "»",
		"empty braces":      addPreamble + "entities:‹ {}› # größe\n«" + block + "»",
		"not last":          "entities:\n  a:\n    object: A\n\n    # key: [K]\n«" + block + "»\n# Systems\n  # and more\n" + addPreamble,
		"comment at margin": "entities:\n  a:\n# old\n    object: A\n«" + block + "»" + addPreamble,
		"wide indentation":  addPreamble + "entities:\n    a:\n       object: A\n«    x:\n       object: X\n»",
		"sections' indent":  addConnections + "\ndefaults:\n    connection: s4\n«entities:\n    x:\n        object: X\n»",
		"indented root":     " " + addConnections + "\n defaults: {connection: s4}\n« entities:\n   x:\n     object: X\n»",
		"one line each":     addPreamble + "entities:\n  a: {object: A}\n«  x: {object: X}\n»",
		"block scalar":      addPreamble + "entities:\n  a:\n    object: A\n    filter: >\n      K eq '1'\n«" + block + "»\n",
		"anchors":           addPreamble + "entities: &all\n  a: &a\n    object: A\n  b: *a\n«" + block + "»",
		"document marks":    "---\n" + addPreamble + "entities:\n«" + block + "»...\n",
		"line separator":    "# a\u2028# b\nentities:\n«" + block + "»" + addPreamble,
		"flow":              `entities: {ä: {object: "}\"", filter: K eq 'it''s'}, b: {object: '#}'}«, x: {object: X}» } # }` + "\n" + addPreamble,
		"flow over lines":   addPreamble + "entities: {\n   a: {object: A}«,» # it's }\n«   x: {object: X}\n» }\n",
		"trailing comma":    addPreamble + "entities: {a: {object: A},« x: {object: X}»}\n",
		"flow root":         "{" + addConnections + ", defaults: {connection: s4}«, entities: {x: {object: X}}»}\n",
		"null in flow root": "{entities: ‹null›« {x: {object: X}}», " + addConnections + ", defaults: {connection: s4}}\n",
		"JSON":              `{"entities": {«"x": {"object": "X"}»}, ` + addConnections + ", defaults: {connection: s4}}",
	}
	without := func(text, from, to string) (rest string) {
		for part := range strings.SplitSeq(text, to) {
			kept, _, _ := strings.Cut(part, from)
			rest += kept
		}
		return strings.NewReplacer("«", "", "»", "", "‹", "", "›", "").Replace(rest)
	}
	for name, marked := range layouts {
		for _, form := range []struct {
			eol      string
			encoding encoding.Encoding
		}{
			{"\n", encoding.Nop}, {"\r", encoding.Nop}, {"\r\n", unicode.UTF8BOM},
			{"\r\n", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}, {"\n", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		} {
			saved := func(text string) string {
				text, err := form.encoding.NewEncoder().String(strings.ReplaceAll(text, "\n", form.eol))
				fixture.Check(t, err)
				return text
			}
			got, err := afterAdding(t, configToAddTo(t, saved(without(marked, "«", "»"))), agent.Addition{Objects: []string{"X"}})
			if want := saved(without(marked, "‹", "›")); err != nil || got != want {
				t.Errorf("%s in %v: %v\n got %q\nwant %q", name, form.encoding, err, got, want)
			}
		}
	}
}

func TestAddNamesAndQuotesObjects(t *testing.T) {
	for object, name := range map[string]string{
		"I_SalesOrder": "i_salesorder", "/BIC/AZSALES": "bic_azsales", "Z_SRV/Orders": "orders", "/NS/Z_SRV/Orders": "orders",
		"dbo.Order Lines": "dbo_order_lines", "null": "null", "007": "007", "a: b #c": "a_b_c", `*x, {y} "z" \n'`: "x_y_z_n",
		"${a b}": "a_b", "Größe": "größe", "x" + strings.Repeat("ö", 40): "x" + strings.Repeat("ö", 31),
	} {
		for _, layout := range []string{"", "entities: {z: {object: Z}}"} {
			path := configToAddTo(t, addPreamble+layout)
			_, err := afterAdding(t, path, agent.Addition{Objects: []string{object}})
			fixture.Check(t, err)
			config, err := agent.LoadConfig(path, kinds.All())
			fixture.Check(t, err)
			if e := config.Entities[len(config.Entities)-1]; e.Name != name || e.Settings.Object != object {
				t.Errorf("%q became %q with the object %q, want the name %q", object, e.Name, e.Settings.Object, name)
			}
		}
	}
}

func TestAddRefusesAndChangesNothing(t *testing.T) {
	const text = addPreamble + "entities:\n  vbak: {object: OTHER}\n"
	t.Setenv("TABLE", "T001")
	for want, request := range map[string]agent.Addition{
		`"vbak" for VBAK is taken by OTHER`: {Objects: []string{"T001", "VBAK"}},
		`"set" for B/Set is taken by A/Set`: {Objects: []string{"A/Set", "B/Set"}},
		"from the environment":              {Objects: []string{"${TABLE}"}},
		"no name has":                       {Objects: []string{"A\nB"}},
		"give one with --name":              {Objects: []string{"//"}},
		"for a single object":               {Objects: []string{"A", "B"}, Name: "a"},
		`entity name "../a"`:                {Objects: []string{"A"}, Name: "../a"},
		`"guess"`:                           {Objects: []string{"A"}, Capture: "guess"},
		`no connection "ecc"`:               {Objects: []string{"A"}, Connection: "ecc"},
		`did you mean "order-to-cash"`:      {Template: "order2cash"},
		"name an object":                    {},
	} {
		got, err := afterAdding(t, configToAddTo(t, text), request)
		if !errors.Is(err, agent.ErrUsage) || !strings.Contains(err.Error(), want) || got != text {
			t.Errorf("got %v, want %s; the file is now %q", err, want, got)
		}
	}
}

func TestAddKeepsModeAndLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it has no modes, and links need a privilege")
	}
	path, link := configToAddTo(t, addPreamble), filepath.Join(t.TempDir(), "link.yaml")
	fixture.Check(t, errors.Join(os.Chmod(path, 0o662), os.Symlink(path, link)))
	text, err := afterAdding(t, link, agent.Addition{Objects: []string{"X"}})
	fixture.Check(t, err)
	info, err := os.Stat(path)
	fixture.Check(t, err)
	target, _ := os.Readlink(link)
	beside, _ := os.ReadDir(filepath.Dir(path))
	if info.Mode() != 0o662 || target != path || len(beside) != 1 || !strings.Contains(text, "object: X") {
		t.Errorf("mode %v, link to %q, %d files, text %q", info.Mode(), target, len(beside), text)
	}
}

func TestEveryTemplateListsItsTables(t *testing.T) {
	sizes := map[string]int{}
	for _, name := range agent.Templates() {
		path := configToAddTo(t, addPreamble)
		text, err := afterAdding(t, path, agent.Addition{Template: name})
		fixture.Check(t, err)
		config, err := agent.LoadConfig(path, kinds.All())
		fixture.Check(t, err)
		sizes[name] = len(config.Entities)
		if comments, captures := strings.Count(text, "\n  # "), strings.Count(text, "capture: "); comments != sizes[name] || captures != sizes[name] {
			t.Errorf("%s has %d tables, %d comments and %d capture methods", name, sizes[name], comments, captures)
		}
	}
	want := map[string]int{"order-to-cash": 16, "purchase-to-pay": 17, "accounts-payable": 11, "accounts-receivable": 11}
	if diff := cmp.Diff(want, sizes); diff != "" {
		t.Error(diff)
	}
}
