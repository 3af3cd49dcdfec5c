package sapsim

import (
	"math"
	"strconv"
	"time"
)

// changing makes a value differ between the versions of a row. Any other
// value stays as it is through updates.
func changing(g generator) generator {
	return func(r *row, b []byte) []byte {
		r.dice += dice(mix(uint64(r.version)))
		return g(r, b)
	}
}

// ofCustomer makes a value the same in all of a customer's rows, and in all
// columns with the same topic.
func ofCustomer(topic uint64, g generator) generator {
	return func(r *row, b []byte) []byte {
		r.dice = dice(mix(r.entity.seed + topic<<32 + uint64(r.customer)))
		return g(r, b)
	}
}

// sometimes uses g for that share of the rows, and the initial value otherwise.
func sometimes(percent int, initial string, g generator) generator {
	return func(r *row, b []byte) []byte {
		if r.dice.roll(100) < percent {
			return g(r, b)
		}
		return append(b, initial...)
	}
}

func rarely(percent int, choices ...string) generator {
	return sometimes(percent, "", oneOf(choices...))
}

// oneOf picks a choice, the earlier ones more often.
func oneOf(choices ...string) generator {
	return func(r *row, b []byte) []byte {
		return append(b, choices[min(r.dice.roll(len(choices)), r.dice.roll(len(choices)))]...)
	}
}

func joined(parts ...generator) generator {
	return func(r *row, b []byte) []byte {
		for _, part := range parts {
			b = part(r, b)
		}
		return b
	}
}

// code is a prefix and one of n numbers of the given width.
func code(prefix string, width, n int) generator {
	return func(r *row, b []byte) []byte { return appendDigits(append(b, prefix...), r.dice.roll(n), width) }
}

// serial numbers the orders from first, in ten digits.
func serial(first int) generator {
	return func(r *row, b []byte) []byte { return appendDigits(b, first+r.order, 10) }
}

func revision(r *row, b []byte) []byte { return strconv.AppendInt(b, int64(r.version), 10) }

func between(low, high int) generator {
	return func(r *row, b []byte) []byte { return strconv.AppendInt(b, int64(low+r.dice.roll(high-low+1)), 10) }
}

// number has from fewest to most digits before the point, and is negative in
// that share of the rows.
func number(fewest, most, decimals, negativePercent int) generator {
	return func(r *row, b []byte) []byte {
		if r.dice.roll(100) < negativePercent {
			b = append(b, '-')
		}
		b = append(b, byte('1'+r.dice.roll(9)))
		b = r.appendRandom(b, fewest-1+r.dice.roll(most-fewest+1), 10)
		if decimals == 0 {
			return b
		}
		return r.appendRandom(append(b, '.'), decimals, 10)
	}
}

func scientific(r *row, b []byte) []byte {
	f := float64(r.dice.roll(2_000_001)-1_000_000) / 7 * math.Pow10(r.dice.roll(21)-10)
	return strconv.AppendFloat(b, f, 'E', 16, 64)
}

func hexBytes(fewest, most int) generator {
	return func(r *row, b []byte) []byte { return r.appendRandom(b, 2*(fewest+r.dice.roll(most-fewest+1)), 16) }
}

// daysAfter is a date from earliest to latest days after the order's creation.
func daysAfter(earliest, latest int) generator {
	return func(r *row, b []byte) []byte { return appendDay(b, r.day+earliest+r.dice.roll(latest-earliest+1)) }
}

func creationYear(r *row, b []byte) []byte { return appendDay(b, r.day)[:len(b)+4] }

func officeHours(r *row, b []byte) []byte { return appendClock(b, 7*3600+r.dice.roll(11*3600)) }

// changeDay moves on with each version, and so keeps all versions apart.
func changeDay(r *row, b []byte) []byte { return appendDay(b, r.day+r.version) }

// changedAt is a timestamp with no fraction, or with seven fraction digits of
// which that many are significant.
func changedAt(significant int) generator {
	return changing(func(r *row, b []byte) []byte {
		b = officeHours(r, changeDay(r, b))
		if significant == 0 {
			return b
		}
		return appendDigits(r.appendRandom(append(b, '.'), significant, 10), 0, 7-significant)
	})
}

func (r *row) appendRandom(b []byte, digits, base int) []byte {
	for range digits {
		b = append(b, "0123456789ABCDEF"[r.dice.roll(base)])
	}
	return b
}

func appendDay(b []byte, day int) []byte {
	y, m, d := time.Unix(int64(day)*24*3600, 0).UTC().Date()
	return appendDigits(b, y*10000+int(m)*100+d, 8)
}

func appendClock(b []byte, second int) []byte {
	return appendDigits(b, second/3600*10000+second/60%60*100+second%60, 6)
}

func appendDigits(b []byte, n, width int) []byte {
	b = append(b, make([]byte, width)...)
	for i := range width {
		b[len(b)-1-i], n = byte('0'+n%10), n/10
	}
	return b
}
