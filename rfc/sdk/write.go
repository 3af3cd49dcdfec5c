package sdk

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spile-agent/spile/rfc"
)

// write sets a function's inputs. The library converts text to each ABAP type.
func (c *caller) write(function handle, in rfc.Params) error {
	if err := c.writeFields(function, in.Fields); err != nil {
		return err
	}
	for name, rows := range in.Tables {
		if err := c.writeTable(function, name, rows); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (c *caller) writeTable(function handle, name string, rows []rfc.Fields) error {
	var table handle
	if err := c.check(c.getTable(function, cString(name), &table, &c.info)); err != nil {
		return err
	}
	for _, fields := range rows {
		row := c.appendNewRow(table, &c.info)
		if err := c.checkHandle(row); err != nil {
			return err
		}
		if err := c.writeFields(row, fields); err != nil {
			return err
		}
	}
	return nil
}

func (c *caller) writeFields(container handle, fields rfc.Fields) error {
	for path, v := range fields {
		if err := c.writeField(container, path, v.Text); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

// writeField sets a scalar under a path such as PARAMETER-FIELD.
func (c *caller) writeField(container handle, path, text string) error {
	name, rest, nested := strings.Cut(path, "-")
	if nested {
		var structure handle
		if err := c.check(c.getStructure(container, cString(name), &structure, &c.info)); err != nil {
			return err
		}
		return c.writeField(structure, rest, text)
	}
	if !utf8.ValidString(text) {
		return errors.New("the value is not valid UTF-8")
	}
	units := terminated(text)
	return c.check(c.setString(container, cString(name), &units[0], uint32(len(units)-1), &c.info))
}
