package sdk

import "slices"

// signature is a function's interface. The library's cache owns the description.
type signature struct {
	description handle
	outputs     []field
}

// field is a parameter, or a part of a structure or of a table's line.
type field struct {
	name  string
	cName *uint16
	kind  abapType
	// length counts the characters of a character type, and otherwise bytes.
	length uint32
	fields []field
}

func (c *caller) describe(conn handle, function string) (*signature, error) {
	sig := &signature{description: c.getFunctionDesc(conn, cString(function), &c.info)}
	if err := c.checkHandle(sig.description); err != nil {
		return nil, err
	}
	var count uint32
	if err := c.check(c.getParameterCount(sig.description, &count, &c.info)); err != nil {
		return nil, err
	}
	for i := range count {
		var p parameterDesc
		if err := c.check(c.getParameterDesc(sig.description, i, &p, &c.info)); err != nil {
			return nil, err
		}
		if p.direction == directionImport || !p.kind.isData() {
			continue
		}
		f, err := c.newField(p.name[:], p.kind, p.nucLength, p.typeDescHandle)
		if err != nil {
			return nil, err
		}
		sig.outputs = append(sig.outputs, f)
	}
	return sig, nil
}

func (c *caller) newField(name []uint16, kind abapType, length uint32, typeDesc handle) (field, error) {
	f := field{name: goString(name), kind: kind, length: length}
	f.cName = cString(f.name)
	if kind != typeStructure && kind != typeTable {
		return f, nil
	}
	var count uint32
	if err := c.check(c.getFieldCount(typeDesc, &count, &c.info)); err != nil {
		return f, err
	}
	for i := range count {
		var d fieldDesc
		if err := c.check(c.getFieldDesc(typeDesc, i, &d, &c.info)); err != nil {
			return f, err
		}
		// rfc.Fields has no place for a table.
		if d.kind == typeTable || !d.kind.isData() {
			continue
		}
		inner, err := c.newField(d.name[:], d.kind, d.nucLength, d.typeDescHandle)
		if err != nil {
			return f, err
		}
		f.fields = append(f.fields, inner)
	}
	return f, nil
}

// isData is false for the types that have no text. They are left out, lest one
// cost a reply that SAP does not send twice.
func (t abapType) isData() bool {
	return !slices.Contains([]abapType{typeNull, typeObject, typeXML, typeBox, typeGenericBox}, t)
}
