package sapsim

import (
	"encoding/binary"
	"strings"
)

const (
	logonPrefixSize = 18
	errWrongLogon   = engineError("Name or password is incorrect (repeat logon)")
)

// logon checks the first message of a connection.
func (s *Server) logon(message []byte) (*reply, error) {
	fields, err := parseFields(message, logonPrefixSize)
	if err != nil {
		return nil, err
	}
	sent := map[uint16][]byte{}
	for _, f := range fields {
		sent[f.tag] = f.value
	}
	if s.admit(string(sent[tagClient]), string(sent[tagUser]), unscramble(sent[tagPassword])) != nil {
		return logonRefusal(string(errWrongLogon)), nil //nolint:nilerr // The refusal is the reply.
	}
	return logonReply("\x05\x04\x01\x00\x03").add(tagLogonState, []byte{0}).add(tagStatus, make([]byte, 4)), nil
}

func (s *Server) admit(client, user, password string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if client != Client || !strings.EqualFold(user, User) || password != Password {
		s.refusedLogons++
		return errWrongLogon
	}
	s.logons++
	return nil
}

func logonReply(outcome string) *reply {
	r := &reply{bytes: []byte("\x01\x01\x00\x08\x01\x01\x01" + outcome), lastTag: tagLogonStart}
	return r.add(tagVersion, []byte{0, 0, 0x0e, 0x0b}).add(tagAbilities, make([]byte, 11))
}

func logonRefusal(text string) *reply {
	r := logonReply("\x01\x01\x01\x00\x00")
	// A refusal first describes the system, in these fields and this order.
	for _, tag := range []uint16{0x16, 0x07, 0x18, 0x08, 0x11, 0x13, 0x12, 0x06, 0x130, tagReplyStart} {
		r.add(tag, nil)
	}
	r.final = true
	return r.add(tagErrorText, toChars(text, 0))
}

// scramblePad is the protocol constant with which RFC clients mask a password,
// as github.com/oisee/open-rfc-go gives it.
const scramblePad = "\xf0\xed\x53\xb8\x32\x44\xf1\xf8\x76\xc6\x79\x59\xfd\x4f\x13\xa2" +
	"\xc1\x51\x95\xec\x54\x83\xc2\x34\x77\x49\x43\xa2\x7d\xe2\x65\x96" +
	"\x5e\x53\x98\x78\x9a\x17\xa3\x3c\xd3\x83\xa8\xb8\x29\xfb\xdc\xa5" +
	"\x55\xd7\x02\x77\x84\x13\xac\xdd\xf9\xb8\x31\x16\x61\x0e\x6d\xfa"

// unscramble reads a password field: four bytes of salt, then the masked text.
func unscramble(field []byte) string {
	if len(field) < 4 {
		return ""
	}
	salt := binary.LittleEndian.Uint32(field)
	offset := salt ^ salt>>5 ^ salt<<1
	var password []byte
	for i, masked := range field[4:] {
		n := uint32(i)
		password = append(password, masked^scramblePad[(offset+n)%64]^byte(n*(salt*n-1)))
	}
	return string(password)
}
