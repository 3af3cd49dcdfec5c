// Package jsonstring reads the text of JSON strings without mending it, so that
// broken characters can be counted.
package jsonstring

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

var errEscape = errors.New("a string is not valid JSON: it has an unknown escape")

// Unescape appends about n bytes of a JSON string's text to dst, and returns
// the rest. Half a surrogate pair comes out as bytes that are not valid UTF-8,
// so that it is counted like any other broken character.
func Unescape(dst, src []byte, n int) (out, rest []byte, err error) {
	for limit := len(dst) + n; len(src) > 0 && len(dst) < limit; {
		plain := src[:min(len(src), limit-len(dst))]
		at := bytes.IndexByte(plain, '\\')
		if at < 0 {
			return append(dst, plain...), src[len(plain):], nil
		}
		dst, src = append(dst, src[:at]...), src[at:]
		if r, ok := unit(src); ok {
			src = src[len(`\u0000`):]
			if low, _ := unit(src); utf16.DecodeRune(r, low) != utf8.RuneError {
				r, src = utf16.DecodeRune(r, low), src[len(`\u0000`):]
			}
			if utf16.IsSurrogate(r) {
				dst = append(dst, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
			} else {
				dst = utf8.AppendRune(dst, r)
			}
			continue
		}
		// The string's end was found by its quotes, so a byte follows every backslash.
		i := bytes.IndexByte([]byte(`n"\/rtbf`), src[1])
		if i < 0 {
			return nil, nil, errEscape
		}
		dst, src = append(dst, "\n\"\\/\r\t\b\f"[i]), src[2:]
	}
	return dst, src, nil
}

// unit reads a leading \uXXXX.
func unit(s []byte) (rune, bool) {
	if len(s) < len(`\u0000`) || s[0] != '\\' || s[1] != 'u' {
		return 0, false
	}
	r, err := strconv.ParseUint(string(s[2:6]), 16, 16)
	return rune(r), err == nil
}

// End returns the place of the quote that ends a string, or -1. Its text starts
// at from, after the opening quote.
func End(data []byte, from int) int {
	for at := from; ; at++ {
		n := bytes.IndexByte(data[at:], '"')
		if n < 0 {
			return -1
		}
		at += n
		slashes := 0
		for data[at-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return at
		}
	}
}
