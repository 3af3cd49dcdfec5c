package agent

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/spile-agent/spile/internal/lazy"
)

// configText edits a configuration as text, since a YAML encoder would lay all
// of it out anew.
type configText struct {
	text string
	root *yaml.Node
	// starts holds the offset of each line.
	starts []int
	eol    string
}

// lineBreak matches what the YAML parser counts as the end of a line.
var lineBreak = lazy.Regexp(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

func parseRoot(text []byte) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.NewDecoder(bytes.NewReader(text)).Decode(&document); err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

func encodingOf(file []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(file, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	case bytes.HasPrefix(file, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)
	case bytes.HasPrefix(file, []byte("\uFEFF")):
		return unicode.UTF8BOM
	}
	return encoding.Nop
}

// appendEntities returns a configuration that loads, with more entities. It
// removes nothing but the {}, ~ or null of an empty `entities`.
func appendEntities(file []byte, entities []newEntity) ([]byte, error) {
	text, err := encodingOf(file).NewDecoder().Bytes(file)
	if err != nil {
		return nil, err
	}
	c := configText{text: string(text), starts: []int{0}, eol: "\n"}
	if c.root, err = parseRoot(text); err != nil {
		return nil, err
	}
	for _, found := range lineBreak().FindAllIndex(text, -1) {
		if c.starts = append(c.starts, found[1]); text[found[0]] <= '\r' {
			c.eol = c.text[found[0]:found[1]]
		}
	}
	edited, err := c.with(entities)
	if err != nil {
		return nil, err
	}
	return encodingOf(file).NewEncoder().Bytes([]byte(edited))
}

func isFlow(n *yaml.Node) bool { return n.Kind == yaml.MappingNode && n.Style&yaml.FlowStyle != 0 }

func isBlock(n *yaml.Node) bool { return n.Kind == yaml.MappingNode && !isFlow(n) }

func (c *configText) with(entities []newEntity) (string, error) {
	top, at := c.root.Content, -1
	for i := 0; i < len(top); i += 2 {
		if strings.EqualFold(top[i].Value, "entities") {
			at = i
		}
	}
	if at < 0 && isFlow(c.root) {
		return c.intoFlow(c.root, []*yaml.Node{scalars("entities")[0], mappingOf(entities)}), nil
	}
	margin := strings.Repeat(" ", top[0].Column-1)
	if at < 0 {
		lines := append([]string{margin + "entities:"}, c.blockLines(entities, nil)...)
		return c.insertLines(c.endOf(len(top)-2, false), lines), nil
	}
	switch value := top[at+1]; {
	case value.Kind == yaml.AliasNode:
		return "", errors.New("`entities` is an alias; add to what it stands for by hand")
	case isFlow(value) && (len(value.Content) > 0 || isFlow(c.root) || !strings.HasPrefix(c.text[c.offset(value):], "{}")):
		return c.intoFlow(value, mappingOf(entities).Content), nil
	case isFlow(c.root):
		from := c.offset(value)
		return c.text[:from] + " " + c.inline(mappingOf(entities)) + c.text[from+len(value.Value):], nil
	default:
		text := c.insertLines(c.endOf(at, true), c.blockLines(entities, value.Content))
		empty := value.Value
		if isFlow(value) {
			empty = "{}"
		}
		if from := c.offset(value); empty != "" {
			text = strings.TrimRight(text[:from], " \t") + text[from+len(empty):]
		}
		return text, nil
	}
}

// offset finds a node, whose column counts characters.
func (c *configText) offset(n *yaml.Node) int {
	start, column := c.starts[min(n.Line, len(c.starts))-1], 1
	for i := range c.text[start:] {
		if column == n.Column {
			return start + i
		}
		column++
	}
	return len(c.text)
}

// line counts from 0, and includes the line's end.
func (c *configText) line(i int) string {
	if i+1 < len(c.starts) {
		return c.text[c.starts[i]:c.starts[i+1]]
	}
	return c.text[c.starts[i]:]
}

var documentMark = lazy.Regexp(`^(---|\.\.\.)(\s|$)`)

// endOf returns the offset after the lines of a top-level key. Comments that are
// indented belong to it; with own set, later ones are left to what follows.
func (c *configText) endOf(key int, own bool) int {
	top := c.root.Content
	end, limit := c.starts[top[key].Line-1], len(c.starts)
	if key+2 < len(top) {
		limit = top[key+2].Line - 1
	}
	adjoining := true
	for i := top[key].Line - 1; i < limit && !documentMark().MatchString(c.line(i)); i++ {
		line := c.line(i)
		switch content := strings.TrimSpace(line); {
		case content == "":
		case content[0] != '#' || !own:
			end, adjoining = c.starts[i]+len(line), true
		case strings.Index(line, "#") < top[key].Column:
			adjoining = false
		case adjoining:
			end = c.starts[i] + len(line)
		}
	}
	return end
}

// insertLines adds lines at the start of a line, or after a last one that has no end.
func (c *configText) insertLines(at int, lines []string) string {
	block := strings.Join(lines, c.eol)
	if slices.Contains(c.starts, at) {
		return c.text[:at] + block + c.eol + c.text[at:]
	}
	return c.text + c.eol + block
}

// blockLines lays entities out as the last of their siblings is, or else with
// the indentation of the other sections.
func (c *configText) blockLines(entities []newEntity, siblings []*yaml.Node) (lines []string) {
	step := cmp.Or(indentStep(c.root.Content), 2)
	indent, oneLine := c.root.Content[0].Column-1+step, false
	if len(siblings) > 0 {
		indent, step, oneLine = siblings[0].Column-1, cmp.Or(indentStep(siblings), step), isFlow(siblings[len(siblings)-1])
	}
	margin := strings.Repeat(" ", indent)
	for _, e := range entities {
		if e.comment != "" {
			lines = append(lines, margin+e.comment)
		}
		heading := margin + c.quoted(e.name) + ":"
		if oneLine {
			lines = append(lines, heading+" "+c.inline(&yaml.Node{Kind: yaml.MappingNode, Content: e.settings}))
			continue
		}
		lines = append(lines, heading)
		for _, setting := range c.pairs(e.settings) {
			lines = append(lines, margin+strings.Repeat(" ", step)+setting)
		}
	}
	return lines
}

// indentStep returns how far the last block among a mapping's values is indented, or 0.
func indentStep(content []*yaml.Node) (step int) {
	for pair := range slices.Chunk(content, 2) {
		if isBlock(pair[1]) {
			step = pair[1].Content[0].Column - pair[0].Column
		}
	}
	return step
}

// intoFlow adds keys and values to a mapping in braces, each on a line of its
// own if the closing brace has one.
func (c *configText) intoFlow(mapping *yaml.Node, content []*yaml.Node) string {
	last, closing := flowEnd(c.text, c.offset(mapping))
	comma := ","
	if c.text[last] == '{' || c.text[last] == ',' {
		comma = ""
	}
	head, pairs := c.text[:last+1]+comma, c.pairs(content)
	line, _ := slices.BinarySearch(c.starts, closing+1)
	if start := c.starts[line-1]; start > last {
		margin := c.text[start:closing] + "  "
		if n := len(mapping.Content); n > 0 {
			above := c.line(mapping.Content[n-2].Line - 1)
			margin = cmp.Or(above[:len(above)-len(strings.TrimLeft(above, " \t"))], margin)
		}
		return head + c.text[last+1:start] + margin + strings.Join(pairs, ","+c.eol+margin) + c.eol + c.text[start:]
	}
	if c.text[last] != '{' {
		head += " "
	}
	return head + strings.Join(pairs, ", ") + c.text[last+1:]
}

var (
	quotedScalar = lazy.Regexp(`^(?s:'([^']|'')*'|"([^"\\]|\\.)*")`)
	commentText  = lazy.Regexp(`^#[^\r\n]*`)
)

// flowEnd finds the brace that closes the mapping at from, and the last byte
// before it that is neither blank nor comment.
func flowEnd(text string, from int) (last, closing int) {
	const blanks = " \t\r\n"
	last = from + strings.IndexByte(text[from:], '{')
	for i, depth := last+1, 1; i < len(text); i++ {
		switch char := text[i]; {
		case strings.IndexByte(blanks, char) >= 0:
			continue
		case char == '#' && strings.IndexByte(blanks, text[i-1]) >= 0:
			i += len(commentText().FindString(text[i:])) - 1
			continue
		// Within a plain value, a quote is only a character.
		case (char == '"' || char == '\'') && strings.IndexByte("{[,:", text[last]) >= 0:
			i += max(len(quotedScalar().FindString(text[i:]))-1, 0)
		case char == '{':
			depth++
		case char == '}':
			if depth--; depth == 0 {
				return last, i
			}
		}
		last = i
	}
	return last, last
}

func scalars(texts ...string) (nodes []*yaml.Node) {
	for _, text := range texts {
		nodes = append(nodes, &yaml.Node{Kind: yaml.ScalarNode, Value: text})
	}
	return nodes
}

func mappingOf(entities []newEntity) *yaml.Node {
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range entities {
		mapping.Content = append(mapping.Content, scalars(e.name)[0], &yaml.Node{Kind: yaml.MappingNode, Content: e.settings})
	}
	return mapping
}

func (c *configText) pairs(content []*yaml.Node) (pairs []string) {
	for pair := range slices.Chunk(content, 2) {
		pairs = append(pairs, c.inline(pair[0])+": "+c.inline(pair[1]))
	}
	return pairs
}

func (c *configText) inline(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "{" + strings.Join(c.pairs(n.Content), ", ") + "}"
	case yaml.SequenceNode:
		items := make([]string, len(n.Content))
		for i, item := range n.Content {
			items[i] = c.inline(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return c.quoted(n.Value)
}

var (
	plainScalar  = lazy.Regexp(`^[\pL_/][\pL\pN_/.-]*$`)
	reservedWord = lazy.Regexp(`^(?i:null|true|false)$`)
)

// quoted spells text so that YAML reads it as that text. JSON stays JSON.
func (c *configText) quoted(text string) string {
	isJSON := isFlow(c.root) && c.root.Content[0].Style&yaml.DoubleQuotedStyle != 0
	if plainScalar().MatchString(text) && !reservedWord().MatchString(text) && !isJSON {
		return text
	}
	return strconv.Quote(text)
}
