package rfctable

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spile-agent/spile/internal/sapsim"
	"github.com/spile-agent/spile/record"
	"github.com/spile-agent/spile/rfc"
	"github.com/spile-agent/spile/source/table"
)

// beyond names the columns of ZALLTYPES that a profile cannot give exactly.
func (r *rig) beyond() (names []string) {
	delimits, variant := !r.switches.Old && !strings.HasPrefix(r.function, "/"), r.switches.SAPDS || r.switches.BODS
	if r.switches.OnlyETData {
		return []string{"TEXT"} // the builtin driver refuses its half of a surrogate pair in XML
	}
	for _, c := range r.sim.Table("ZALLTYPES").Definition() {
		switch {
		case delimits:
		case slices.Contains([]string{"SSTR", "STRG", "RSTR", "GGM1", "FLTP"}, c.Type), strings.HasPrefix(c.Type, "D16"), strings.HasPrefix(c.Type, "D34"),
			!variant && slices.Contains([]string{"RAW", "LRAW", "LCHR"}, c.Type):
			names = append(names, strings.ToUpper(c.Name))
		}
	}
	return names
}

func TestEveryTypeIsExact(t *testing.T) {
	forEach(t, profiles, 200, func(r *rig) {
		name := "ZALLTYPES"
		if r.switches.Old && !r.switches.BODS {
			name = "ZPLAINTYPES"
		}
		q := r.query(name, r.beyond()...)
		q.PageRows = 20
		r.exact(q)
	})
}

func TestEachColumnIsExactOrNamed(t *testing.T) {
	forEach(t, []profile{oldSystem, oldVariant}, 200, func(r *rig) {
		q, failed := r.query("ZALLTYPES"), 0
		for _, name := range r.beyond() {
			q.Columns = []string{"ID", name}
			if pages, err := r.pages(q); err == nil {
				r.same(r.typed(q, pages...), r.truth(q, nil))
			} else if failed++; r.switches.BODS || !strings.Contains(err.Error(), "has a string") {
				r.says(err, "column "+name+" (", "`exclude`", "`read_table_function`")
			}
		}
		if failed < 6 {
			r.Errorf("only %d columns were refused", failed)
		}
	})
}

func TestShortFloatsAreConfirmedWithoutETData(t *testing.T) {
	r := newRig(t, oldVariant, 1)
	floats := r.create("ZFLOATS", keyOf("ID", "CHAR", 10), plain("F", "FLTP", 16, 16), plain("D", "D16N", 16, 0))
	for i, value := range []string{"0", "1.25", "-0.1", "1000", "1.25"} {
		floats.Put(sapsim.Row{"ID": id(i), "F": value, "D": value})
	}
	r.exact(r.query("ZFLOATS"))
	floats.Put(sapsim.Row{"ID": id(9), "F": "1.2500000000000002"})
	r.fails(r.query("ZFLOATS"), "column F (FLTP", "more digits")

	r = newRig(t, oldSystem, 1)
	r.create("ZFLOATS", keyOf("ID", "CHAR", 10), plain("F", "FLTP", 16, 16)).Put(sapsim.Row{"ID": "1"})
	r.fails(r.query("ZFLOATS"), "column F (FLTP", "`exclude`")
	r.exact(r.query("ZFLOATS", "F"))
}

func TestLostDigitsOfEveryShape(t *testing.T) {
	forEach(t, []profile{oldSystem, oldVariant, newSystem}, 1, func(r *rig) {
		columns := []sapsim.Column{keyOf("ID", "CHAR", 10)}
		for _, shape := range [][2]int{{1, 0}, {1, 1}, {2, 1}, {3, 3}, {4, 2}, {5, 0}, {9, 5}} {
			columns = append(columns, plain(fmt.Sprintf("P%d_%d", shape[0], shape[1]), "DEC", shape[0], shape[1]))
		}
		numbers, dice := r.create("ZNUMBERS", columns...), rand.New(rand.NewPCG(1, 2))
		for i := range 120 {
			cells := sapsim.Row{"ID": id(i)}
			for _, c := range columns[1:] {
				digits := fmt.Sprint(dice.Int64N(powerOfTen(c.Length | 1).Int64()))
				if i%3 == 0 {
					digits = digits[:1] + strings.Repeat("0", len(digits)-1) // equal tails
				}
				cells[c.Name] = spellFixed(dice.IntN(2) == 0, digits, c.Decimals)
			}
			numbers.Put(cells)
		}
		r.exact(r.query("ZNUMBERS"))
	})
}

// Each call finds another lead in the row, with the same tail.
func TestLostDigitsAreNeverMadeUp(t *testing.T) {
	r := newRig(t, oldSystem, 1)
	rates := r.create("ZRATES", keyOf("ID", "CHAR", 10), plain("RATE", "DEC", 9, 5))
	values := []string{"1234.56789", "8734.56789", "4534.56789"}
	for changes := range 30 {
		calls := 0
		rates.Put(sapsim.Row{"ID": "1", "RATE": values[0]})
		r.sim.OnTableRead(func(string) {
			if calls++; calls <= changes {
				rates.Put(sapsim.Row{"ID": "1", "RATE": values[calls%len(values)]})
			}
		})
		if got := r.read(r.query("ZRATES")); len(got) != 1 || !slices.Contains(values, got[0][1]) {
			t.Fatalf("with %d changes, got %v", changes, got)
		}
	}
}

func TestAwkwardKeys(t *testing.T) {
	forEach(t, profiles, 300, func(r *rig) {
		bare := r.switches.Old && !r.switches.BODS
		guids := r.query("ZGUIDKEY")
		if guids.PageRows = 7; bare {
			r.fails(guids, "column GUID (RAW(16))", "half", "`read_table_function`")
		} else {
			r.exact(guids)
		}

		at := sapsim.Column{Name: "AT", Type: "DEC", Length: 21, Decimals: 7, Domain: "TZNTSTMPL", Key: true}
		events := r.create("ZEVENTS", keyOf("DAY", "DATS", 8), keyOf("STEP", "INT2", 5), at, keyOf("TIME", "TIMS", 6), plain("A", "CHAR", 400, 0), plain("B", "CHAR", 400, 0))
		for i := range 60 {
			events.Put(sapsim.Row{
				"DAY": []string{"20260304", "20260403", "00000000", "        ", "20260231"}[i%5], "STEP": fmt.Sprint(i%7*300 - 1000),
				"AT": fmt.Sprintf("202603140930%02d.1234567", i), "TIME": "081500", "A": id(i), "B": id(-i),
			})
		}
		events.Put(sapsim.Row{"DAY": "20260101", "STEP": "0", "AT": "0", "TIME": "000000"})
		q := r.query("ZEVENTS")
		q.PageRows = 4
		r.exact(q)
		for column, cells := range map[string]sapsim.Row{"AT": {"AT": "19991231235959.0000001", "STEP": "1"}, "STEP": {"AT": "0", "STEP": "-32768"}} {
			cells["DAY"], cells["TIME"] = "20260101", "000000"
			if events.Put(cells); bare {
				r.fails(q, "column "+column+" (")
			} else {
				r.exact(q)
			}
			events.Delete(cells["DAY"], cells["STEP"], cells["AT"], cells["TIME"])
		}
	})
}

func TestExchangeRatesOfARealSystem(t *testing.T) {
	file, err := os.ReadFile(filepath.Join("..", "..", "..", "..", "shared", "samples", "TCURR.csv"))
	if err != nil {
		t.Skip("the sample is not there")
	}
	forEach(t, profiles, 1, func(r *rig) {
		lines, err := csv.NewReader(bytes.NewReader(file)).ReadAll()
		r.check(err)
		byClient := map[string][][]string{}
		for _, line := range lines {
			if strings.Contains(line[5], ".") {
				line[5] = strings.TrimSuffix(strings.TrimRight(line[5], "0"), ".")
			}
			byClient[line[0]] = append(byClient[line[0]], line[1:])
		}
		q, arrived := r.query("TCURR"), 0
		for client, pageRows := range map[string]int{"000": 1000, "001": 100} {
			r.check(r.sim.Table("TCURR").LoadCSV(bytes.NewReader(file), client))
			q.PageRows = pageRows
			got := r.read(q)
			r.same(got, byClient[client])
			arrived += len(got)
		}
		if arrived != 784 {
			r.Errorf("%d rows arrived", arrived)
		}
	})
}

func TestAmountsAreShiftedOnce(t *testing.T) {
	forEach(t, profiles, 40, func(r *rig) {
		key := append(r.sim.InsertDocument("JPY"), "001")
		r.sim.Table("BSEG").Update(key, sapsim.Row{"WRBTR": "15.00"})
		q := r.query("BSEG")
		q.PageRows = 50
		r.exact(q)
		r.exact(r.query("VBAP", "WAERK"))
		r.exact(r.query("ZI_ORDER"))

		q.Columns, q.Match = append(slices.Clone(q.Key), "WRBTR"), &table.Match{Columns: q.Key, Values: [][]string{key}}
		r.same(r.read(q), [][]string{append(key, "1500")})
		r.fails(r.query("ZPRICE"), "column PRICE", "T001-WAERS", "`amounts: stored`")
		r.exact(r.query("ZPRICE", "PRICE"))

		r.options.StoredAmounts = true
		r.exact(r.query("BSEG"))
		r.exact(r.query("ZPRICE"))
	})
}

func TestAmountsAreMarked(t *testing.T) {
	r := newRig(t, newSystem, 1)
	marks := func(name, column string) string {
		fields := r.query(name).Table.Fields
		for _, f := range fields {
			if f.Name == column {
				return fmt.Sprint(f.Amount, "/", f.Currency, "/", f.Unit)
			}
		}
		return ""
	}
	got := []string{marks("VBAP", "NETWR"), marks("BSEG", "WRBTR"), marks("VBAP", "KWMENG")}
	r.options.StoredAmounts = true
	got = append(got, marks("VBAP", "NETWR"))
	if want := []string{string(record.Shifted) + "/WAERK/WAERK", "shifted//", "//VRKME", "stored/WAERK/WAERK"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAmountWithoutItsCurrency(t *testing.T) {
	r := newRig(t, newSystem, 10)
	orphan := sapsim.Row{"BUKRS": "1000", "BELNR": "4711471147", "GJAHR": "2026", "BUZEI": "001", "WRBTR": "0.00"}
	r.sim.Table("BSEG").Put(orphan)
	q := r.query("BSEG")
	if got := r.read(q); len(got) != 31 {
		t.Errorf("%d rows, with one that has no header and no amount", len(got))
	}
	orphan["WRBTR"] = "15.00"
	r.sim.Table("BSEG").Put(orphan)
	if err := r.fails(q, "column WRBTR", "BKPF has no row", "`amounts: stored`"); strings.Contains(err, "4711") {
		t.Errorf("the error quotes a key: %v", err)
	}
	r.sim.Table("BSEG").Delete("1000", "4711471147", "2026", "001")

	// A document that goes between the read of its items and that of its header is only gone.
	key := r.sim.InsertDocument("JPY")
	r.sim.OnTableRead(func(name string) {
		if name == "BKPF" {
			tx := r.sim.Begin()
			tx.Delete(r.sim.Table("BKPF"), key...)
			for _, item := range []string{"001", "002", "003"} {
				tx.Delete(r.sim.Table("BSEG"), append(slices.Clone(key), item)...)
			}
			tx.Commit()
		}
	})
	got := r.read(q)
	r.same(got, r.truth(q, nil))

	for _, denied := range []string{"TCURX", "T001"} {
		r.sim.SetTableSwitches(sapsim.TableSwitches{DeniedTables: []string{denied}})
		r.open(r.dial)
		r.fails(q, denied, "S_TABU_NAM", "`amounts: stored`")
	}
}

func TestUnknownNotationsAreRefused(t *testing.T) {
	for column, respell := range map[string]*strings.Replacer{
		"DAY":   strings.NewReplacer("04.03.2026", "03.04.2026"),
		"PRICE": strings.NewReplacer("12,50", "12,5"),
		"F":     strings.NewReplacer("1,2500000000000002E", "1,25000E"),
	} {
		r := newRig(t, onlyETData, 1)
		r.create("ZODD", keyOf("ID", "CHAR", 1), plain("DAY", "DATS", 8, 0), plain("PRICE", "DEC", 9, 2), plain("F", "FLTP", 16, 16)).
			Put(sapsim.Row{"ID": "1", "DAY": "20260304", "PRICE": "12.50", "F": "1.2500000000000002"})
		r.tamper(func(_ string, _ rfc.Params, call func() (rfc.Params, error)) (rfc.Params, error) {
			out, err := call()
			for _, line := range out.Tables["ET_DATA"] {
				line["LINE"] = rfc.Text(respell.Replace(line["LINE"].Text))
			}
			return out, err
		})
		r.fails(r.query("ZODD"), "column "+column+" (", "notation")
	}
}

func TestColumnThatIsLeftOutIsNamed(t *testing.T) {
	r := newRig(t, newSystem, 5)
	r.tamper(func(_ string, in rfc.Params, call func() (rfc.Params, error)) (rfc.Params, error) {
		if fields := in.Tables["FIELDS"]; fields != nil {
			in.Tables["FIELDS"] = slices.DeleteFunc(fields, func(f rfc.Fields) bool { return f["FIELDNAME"].Text == "TITLE" })
		}
		return call()
	})
	r.fails(r.query("ZTASK"), "column TITLE (", "left out")
}
