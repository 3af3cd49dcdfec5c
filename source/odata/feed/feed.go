// Package feed reads the rows of OData v2 replies in JSON: it cuts a reply into
// packages as it streams in, and decodes those.
package feed

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spile-agent/spile/internal/secure"
	"github.com/spile-agent/spile/source"
)

// Links are where a page says to go on.
type Links struct{ Next, Delta string }

var errNoRows = errors.New(`it is JSON, and has no "d" with "results" as OData v2 has`)

// within calls do for each member of the array or object that comes next.
func within(d *jsontext.Decoder, open, end jsontext.Kind, do func() error) error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != open {
		return fmt.Errorf("it has %v where %v belongs, before byte %d", token.Kind(), open, d.InputOffset())
	}
	for err == nil && d.PeekKind() != end {
		err = do()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// members calls do with each name of an object. do must read the value.
func members(d *jsontext.Decoder, do func(name string) error) error {
	return within(d, '{', '}', func() error {
		name, err := d.ReadToken()
		if err != nil {
			return err
		}
		return do(name.String())
	})
}

// walk reads a whole page, and calls row to read each row.
func walk(d *jsontext.Decoder, row func() error) (links Links, err error) {
	found := false
	rows := func() error {
		found = true
		return within(d, '[', ']', row)
	}
	link := func(into *string) error {
		token, err := d.ReadToken()
		switch {
		case err != nil || token.Kind() == 'n':
		case token.Kind() == '"':
			*into = token.String()
		default:
			return errors.New("a link is not a string")
		}
		return err
	}
	var member func(name string) error
	member = func(name string) error {
		switch depth := d.StackDepth(); {
		case name == "d" && depth == 1 && d.PeekKind() == '{':
			return members(d, member)
		case name == "d" && depth == 1, name == "results" && depth == 2:
			return rows()
		case name == "__next":
			return link(&links.Next)
		case name == "__delta":
			return link(&links.Delta)
		case name == "error":
			value, err := d.ReadValue()
			return errors.Join(fmt.Errorf("it holds an error: %s", secure.Said(fmt.Sprintf("%.300s", value))), err)
		}
		return d.SkipValue()
	}
	if err := members(d, member); err != nil {
		return links, err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return links, errors.Join(errors.New("it does not end where its JSON does"), err)
	}
	if !found {
		return links, errNoRows
	}
	return links, nil
}

// EachRow reads a page as it streams in. A row is valid until do returns.
func EachRow(r io.Reader, do func(row []byte) error) (Links, error) {
	limited := &io.LimitedReader{R: r, N: source.MaxPackageSize}
	// Broken characters stay as they are, so that they can be counted.
	d := jsontext.NewDecoder(limited, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	links, err := walk(d, func() error {
		row, err := d.ReadValue()
		if err != nil {
			return err
		}
		limited.N = source.MaxPackageSize
		return do(row)
	})
	if limited.N == 0 {
		err = fmt.Errorf("it has a row of over %d MiB", source.MaxPackageSize>>20)
	}
	return links, err
}

// Cutter joins rows, each as it was received, into packages that are pages themselves.
type Cutter struct {
	data []byte
	// size is that of the last package, which the next is likely to have.
	size int
}

const pageStart, pageEnd = `{"d":{"results":[`, `]}}`

// Add appends a row.
func (c *Cutter) Add(row []byte) {
	if c.data == nil {
		c.data = append(make([]byte, 0, c.size+c.size/16), pageStart...)
	} else {
		c.data = append(c.data, ',')
	}
	c.data = append(c.data, row...)
}

// Size returns the bytes that wait for Cut.
func (c *Cutter) Size() int { return len(c.data) }

// Cut returns the rows since the last cut, which may be none, as a package.
func (c *Cutter) Cut() []byte {
	data := c.data
	if data == nil {
		data = []byte(pageStart)
	}
	c.data, c.size = nil, max(c.size, len(data))
	return append(data, pageEnd...)
}
