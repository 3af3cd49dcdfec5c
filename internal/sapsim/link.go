package sapsim

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// A link carries frames: a big-endian length of four bytes, then the payload.
// After the gateway's greeting, a payload is a record: an 80-byte header and
// up to 28,000 bytes of a message.
type link struct {
	conn net.Conn
}

const (
	greetingSize = 64
	headerSize   = 80
	recordData   = 28_000
	maxFrame     = 1 << 16
)

// The verb is the second byte of a record.
const (
	verbInitialize = 0x01
	verbAllocate   = 0x05
	verbContinue   = 0x09
	verbSetPartner = 0x0f
	verbMessage    = 0xcb
)

func (l link) readFrame() ([]byte, error) {
	var size uint32
	if err := binary.Read(l.conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrame {
		return nil, fmt.Errorf("frame of %d bytes", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(l.conn, frame)
	return frame, err
}

func (l link) writeFrame(parts ...[]byte) error {
	size := 0
	for _, p := range parts {
		size += len(p)
	}
	frame := append(net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(size))}, parts...)
	_, err := frame.WriteTo(l.conn)
	return err
}

// greet accepts the client's options and names the little-endian Unicode code page.
func (l link) greet() error {
	greeting, err := l.readFrame()
	if err != nil {
		return err
	}
	if len(greeting) != greetingSize {
		return errors.New("no gateway greeting")
	}
	copy(greeting[20:], "4103")
	return l.writeFrame(greeting)
}

// receive returns the next message, and answers any setup records before it.
func (l link) receive() ([]byte, error) {
	for {
		record, err := l.readFrame()
		if err != nil {
			return nil, err
		}
		if len(record) < headerSize {
			return nil, errors.New("short record")
		}
		switch verb := record[1]; verb {
		case verbMessage:
			return record[headerSize:], nil
		case verbInitialize, verbAllocate:
			if err := l.writeFrame(header(verb, 0, false)); err != nil {
				return nil, err
			}
		case verbSetPartner:
		default:
			return nil, fmt.Errorf("record with verb %#x", verb)
		}
	}
}

func (l link) send(message []byte, pings bool) error {
	for verb := byte(verbMessage); len(message) > 0; verb = verbContinue {
		if pings {
			if err := l.ping(); err != nil {
				return err
			}
		}
		n := min(len(message), recordData)
		if err := l.writeFrame(header(verb, n, n == len(message)), message[:n]); err != nil {
			return err
		}
		message = message[n:]
	}
	return nil
}

func (l link) ping() error {
	if err := l.writeFrame([]byte("NI_PING\x00")); err != nil {
		return err
	}
	answer, err := l.readFrame()
	if err == nil && string(answer) != "NI_PONG\x00" {
		return errors.New("NI_PING was not answered")
	}
	return err
}

func header(verb byte, size int, last bool) []byte {
	h := make([]byte, headerSize)
	h[0], h[1] = 6, verb
	if last {
		h[31] = 0x04
	}
	copy(h[40:], "00000001") // the conversation
	binary.BigEndian.PutUint16(h[58:], uint16(size))
	return h
}
