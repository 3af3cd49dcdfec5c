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

// addDecimal appends a value and returns its index.
func (v *Vector) addDecimal(x int128, t Type) int32 {
	if t.Precision <= maxIntDigits {
		v.Ints = append(v.Ints, int64(x.lo))
		return int32(len(v.Ints) - 1)
	}
	// The bytes that the type has no room for are shifted out, and what follows them is cut off.
	at, size := len(v.Blobs.Data), t.DecimalSize()
	spare := uint(16-size) * 8
	data := binary.BigEndian.AppendUint64(v.Blobs.Data, x.hi<<spare|x.lo>>(64-spare))
	v.Blobs.Data = binary.BigEndian.AppendUint64(data, x.lo<<spare)[:at+size]
	v.Blobs.End()
	return int32(v.Blobs.Len() - 1)
}

func (v *Vector) decimalAt(i int, t Type) int128 {
	if t.Precision <= maxIntDigits {
		return int128Of(v.Ints[i])
	}
	b := v.Blobs.At(i)
	x := int128Of(int64(int8(b[0])))
	for _, c := range b[1:] {
		x = int128{x.hi<<8 | x.lo>>56, x.lo<<8 | uint64(c)}
	}
	return x
}
