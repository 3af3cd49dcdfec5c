package feed

import (
	"bytes"
	"errors"
	"slices"

	"github.com/spile-agent/spile/source/internal/jsonstring"
)

var errSyntax = errors.New("it is not valid JSON")

// scanner reads rows that [EachRow] has already validated. It checks only what
// it takes to stay within them, which makes it several times as fast as a decoder.
type scanner struct {
	data []byte
	at   int
}

// peek returns the next byte after any white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' {
			return c
		}
	}
	return 0
}

// skip passes c if that comes next.
func (s *scanner) skip(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// skipText passes text if that comes next, with no white space before it.
func (s *scanner) skipText(text []byte) bool {
	if !bytes.HasPrefix(s.data[s.at:], text) {
		return false
	}
	s.at += len(text)
	return true
}

// value returns the next value as it is spelt, which is never empty.
func (s *scanner) value() ([]byte, error) {
	s.peek()
	start := s.at
	for depth := 0; s.at < len(s.data); s.at++ {
		switch c := s.data[s.at]; {
		case c == '"':
			end := jsonstring.End(s.data, s.at+1)
			if end < 0 || depth == 0 && s.at > start {
				return nil, errSyntax
			}
			if s.at = end; depth == 0 {
				s.at++
				return s.data[start:s.at], nil
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			if s.at == start {
				return nil, errSyntax
			}
			return s.data[start:s.at], nil
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil, errSyntax
}

// AppendValues appends the values of a row's named properties as they are spelt.
func AppendValues(dst, row []byte, names []string) []byte {
	s, left := scanner{data: row}, len(names)
	for more := s.skip('{'); more && left > 0; more = s.skip(',') {
		name, _ := s.value()
		s.skip(':')
		value, err := s.value()
		if err == nil && len(name) > 2 && slices.Contains(names, string(name[1:len(name)-1])) {
			dst, left = append(append(dst, value...), ','), left-1
		}
	}
	return dst
}
