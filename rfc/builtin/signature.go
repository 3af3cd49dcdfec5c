package builtin

import (
	"context"
	"encoding/json"
	"fmt"

	orfc "github.com/oisee/open-rfc-go/rfc"
)

// signature holds the types of a function's parameters.
type signature struct {
	Inputs  shape `json:"inputSchema"`
	Outputs shape `json:"outputSchema"`
	// int4 names the INT4 parameters, whose range the library does not check.
	int4 map[string]bool
}

// shape is a type in the library's JSON Schema, its only public account of the
// fields of a deep parameter.
type shape struct {
	Type            string
	Description     string
	ContentEncoding string
	Items           *shape
	Properties      map[string]shape
}

func (s shape) isRaw() bool { return s.ContentEncoding != "" }

func (s shape) line() shape {
	if s.Items == nil {
		return shape{}
	}
	return *s.Items
}

func describe(ctx context.Context, client *orfc.Client, function string) (*signature, error) {
	tool, err := client.DescribeTool(ctx, function)
	if err != nil {
		return nil, err
	}
	schema, err := json.Marshal(tool)
	if err != nil {
		return nil, err
	}
	sig := &signature{int4: map[string]bool{}}
	if err := json.Unmarshal(schema, sig); err != nil {
		return nil, err
	}
	declared, err := client.FunctionInterface(ctx, function)
	if err != nil {
		return nil, err
	}
	for _, p := range declared.Parameters {
		name := p.ParameterName
		sig.int4[name] = p.Exid == "I"
		// The library hides a failed RFC_METADATA_GET, and would fail later,
		// perhaps on a reply that SAP does not send twice. The one trace is a
		// table type without its name.
		if p.Exid == "h" && sig.Inputs.Properties[name].Description+sig.Outputs.Properties[name].Description == "" {
			return nil, fmt.Errorf("RFC_METADATA_GET gave no usable description of parameter %s; check that the user may call it (authorisation object S_RFC)", name)
		}
	}
	return sig, nil
}
