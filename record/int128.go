package record

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
)

// int128 is a decimal's digits, in two's complement. 38 digits fit.
type int128 struct{ hi, lo uint64 }

func int128Of(x int64) int128 { return int128{uint64(x >> 63), uint64(x)} }

// push returns x * 10 + digit.
func (x int128) push(digit uint64) int128 {
	hi, lo := bits.Mul64(x.lo, 10)
	lo, carry := bits.Add64(lo, digit, 0)
	return int128{x.hi*10 + hi + carry, lo}
}

// shift returns x * 10^places.
func (x int128) shift(places int) int128 {
	for range places {
		x = x.push(0)
	}
	return x
}

func (x int128) negate() int128 {
	lo, carry := bits.Add64(^x.lo, 1, 0)
	return int128{^x.hi + carry, lo}
}

func (x int128) big() *big.Int {
	n := big.NewInt(int64(x.hi))
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(x.lo))
}

// appendTo appends the digits, behind a minus if need be.
func (x int128) appendTo(dst []byte) []byte {
	if x == int128Of(int64(x.lo)) {
		return strconv.AppendInt(dst, int64(x.lo), 10)
	}
	return append(dst, x.big().String()...)
}

// appendBytes appends x as big-endian two's complement of 9 to 16 bytes.
func (x int128) appendBytes(dst []byte, size int) []byte {
	dst = binary.BigEndian.AppendUint64(dst, x.hi<<(8*(16-size)))[:len(dst)+size-8]
	return binary.BigEndian.AppendUint64(dst, x.lo)
}

// int128From reads what appendBytes wrote.
func int128From(b []byte) int128 {
	return int128{uint64(int64(binary.BigEndian.Uint64(b)) >> (8 * (16 - len(b)) & 63)), binary.BigEndian.Uint64(b[len(b)-8:])}
}
