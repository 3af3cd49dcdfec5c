package builtin

import (
	"crypto/subtle"
	"io"
	"net"
)

const socksUser = "spile"

// admit takes the server's part in a SOCKS5 handshake with a password (RFC
// 1928 and 1929). It knows only the bytes that open-rfc-go sends, and it
// ignores the address that the client asks for.
func admit(client io.ReadWriter, secret string) bool {
	receive := func(n int) []byte {
		b := make([]byte, n)
		if _, err := io.ReadFull(client, b); err != nil {
			return nil
		}
		return b
	}
	expect := func(want string) bool { return subtle.ConstantTimeCompare(receive(len(want)), []byte(want)) == 1 }
	answer := func(reply string) bool {
		_, err := io.WriteString(client, reply)
		return err == nil
	}
	counted := func(s string) string { return string([]byte{byte(len(s))}) + s }

	if !expect("\x05\x01\x02") || !answer("\x05\x02") ||
		!expect("\x01"+counted(socksUser)+counted(secret)) || !answer("\x01\x00") ||
		!expect("\x05\x01\x00") {
		return false
	}
	// The address type, and the address's first byte: for a name, its length.
	start := receive(2)
	if start == nil {
		return false
	}
	const ipv4, name, ipv6, portSize = 1, 3, 4, 2
	rest := map[byte]int{ipv4: net.IPv4len - 1, name: int(start[1]), ipv6: net.IPv6len - 1}[start[0]]
	return receive(rest+portSize) != nil && answer("\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
}
