package rfctable

import (
	"context"
	"fmt"

	"github.com/spile-agent/spile/rfc"
)

// The characters in a line of DATA, and in the widest table of a variant.
const classicLine, variantLine = 512, 30_000

// readFunction is RFC_READ_TABLE or one of its kind, as its metadata shows it.
type readFunction struct {
	name string
	// sorts and delimits tell whether it has GET_SORTED and ET_DATA.
	sorts, delimits bool
	// variant is set where it names its reply in OUT_TABLE, and has wider slots.
	variant bool
	// filledData is set once DATA has held a row, and onlyDelimits once it has
	// stayed empty although there were rows.
	filledData, onlyDelimits bool
	// delimiter is the position in delimiters of the last that was in no text.
	delimiter int
}

func (f *readFunction) line() int {
	if f.variant {
		return variantLine
	}
	return classicLine
}

// function returns the one that the user chose.
func (r *reader) function(ctx context.Context) (*readFunction, error) {
	if f := r.functions[r.name]; f != nil {
		return f, nil
	}
	f, err := r.inspect(ctx, r.name)
	if raised(err) != "" {
		return nil, fmt.Errorf("function module %s is not there; check `read_table_function`: %w", r.name, err)
	} else if err != nil {
		return nil, fmt.Errorf("describe function module %s: %w", r.name, err)
	}
	r.functions[r.name] = f
	return f, nil
}

// variant returns one that is there and that the user may call, or nil.
func (r *reader) variant(ctx context.Context, o *object) (*readFunction, error) {
	if !r.useVariants {
		return nil, nil
	}
	for _, name := range []string{"/SAPDS/RFC_READ_TABLE2", "/BODS/RFC_READ_TABLE2"} {
		f, known := r.functions[name]
		if !known {
			var err error
			if f, err = r.inspect(ctx, name); err == nil {
				// An exception is about the table, and so shows that the function runs.
				in := request{object: o, columns: o.columns[:1], limit: 1}.params("")
				in.Fields["NO_DATA"] = rfc.Text("X")
				if _, err = r.call(ctx, name, in); raised(err) != "" {
					err = nil
				}
			}
			if err != nil && !refused(err) {
				return nil, err
			} else if err != nil || !f.variant {
				f = nil
			}
			r.functions[name] = f
		}
		if f != nil {
			return f, nil
		}
	}
	return nil, nil
}

func (r *reader) inspect(ctx context.Context, name string) (*readFunction, error) {
	out, err := r.call(ctx, "RFC_GET_FUNCTION_INTERFACE", rfc.Params{Fields: rfc.Fields{"FUNCNAME": rfc.Text(name)}})
	if err != nil {
		return nil, err
	}
	has := map[string]bool{}
	for _, p := range out.Tables["PARAMS"] {
		has[p["PARAMETER"].Text] = true
	}
	for _, needed := range []string{"QUERY_TABLE", "DELIMITER", "ROWCOUNT", "OPTIONS", "FIELDS"} {
		if !has[needed] {
			return nil, fmt.Errorf("it has no parameter %s, so it is no copy of %s; check `read_table_function`", needed, defaultFunction)
		}
	}
	return &readFunction{
		name: name, sorts: has["GET_SORTED"], delimits: has["ET_DATA"] && has["USE_ET_DATA_4_RETURN"], variant: has["OUT_TABLE"],
	}, nil
}
