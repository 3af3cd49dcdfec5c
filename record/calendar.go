package record

import "bytes"

const (
	secondsPerDay = 24 * 60 * 60
	// stampDigits is the length of YYYYMMDDhhmmssfffffff.
	stampDigits = 21
)

// pair reads two digits. Anything else gives a number that every range check refuses.
func pair(a, b byte) int {
	if a-'0' > 9 || b-'0' > 9 {
		return 1 << 20
	}
	return int(a-'0')*10 + int(b-'0')
}

// parseDate reads YYYYMMDD or YYYY-MM-DD as days since 1970.
func parseDate(cell []byte) (int64, outcome) {
	c := trimBlanks(cell)
	var month, day int
	switch {
	case len(c) == 10 && c[4] == '-' && c[7] == '-':
		month, day = pair(c[5], c[6]), pair(c[8], c[9])
	case len(c) == 8:
		month, day = pair(c[4], c[5]), pair(c[6], c[7])
	case len(c) == 0:
		return 0, initial
	default:
		return 0, invalid
	}
	year := pair(c[0], c[1])*100 + pair(c[2], c[3])
	if year == 0 && month == 0 && day == 0 || len(c) == 10 && year == 9999 && month == 99 && day == 99 {
		return 0, initial
	}
	if year < 1 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 28 && day > daysIn(year, month) {
		return 0, invalid
	}
	// Counting years from March puts the leap day last.
	y, m := uint(year), uint(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	const daysTo1970 = 719_469
	return int64(365*y+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - daysTo1970, exact
}

func daysIn(year, month int) int {
	switch {
	case month == 4 || month == 6 || month == 9 || month == 11:
		return 30
	case month != 2:
		return 31
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// parseTime reads hhmmss or hh:mm:ss as seconds since midnight. 24:00:00 is valid.
func parseTime(cell []byte) (int64, outcome) {
	c := trimBlanks(cell)
	if len(c) > 9 && c[8] == '.' && len(bytes.TrimRight(c[9:], "0")) == 0 {
		c = c[:8]
	}
	var minute, second int
	switch {
	case len(c) == 8 && c[2] == ':' && c[5] == ':':
		minute, second = pair(c[3], c[4]), pair(c[6], c[7])
	case len(c) == 6:
		minute, second = pair(c[2], c[3]), pair(c[4], c[5])
	case len(c) == 0:
		return 0, initial
	default:
		return 0, invalid
	}
	total := int64(pair(c[0], c[1]))*3600 + int64(minute)*60 + int64(second)
	if minute > 59 || second > 59 || total > secondsPerDay {
		return 0, invalid
	}
	return total, exact
}

func appendTime(dst []byte, seconds int64) []byte {
	h, m, s := byte(seconds/3600), byte(seconds/60%60), byte(seconds%60)
	return append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
}

// parseTimeMillis reads a time for Parquet's TIME type, which ends before 24:00:00.
func parseTimeMillis(cell []byte) (int64, outcome) {
	seconds, how := parseTime(cell)
	if seconds == secondsPerDay {
		return seconds*1e3 - 1, inexact
	}
	return seconds * 1e3, how
}

func parseTimeMicros(cell []byte) (int64, outcome) {
	seconds, how := parseTime(cell)
	return seconds * 1e6, how
}

// spellStamp writes a packed or ISO timestamp as YYYYMMDDhhmmssfffffff. It
// checks the layout, not the digits.
func spellStamp(out *[stampDigits]byte, c []byte) bool {
	*out = [stampDigits]byte([]byte("000000000000000000000"))
	var fraction []byte
	if len(c) >= 19 && c[4] == '-' {
		if c[7] != '-' || c[10] != 'T' && c[10] != ' ' || c[13] != ':' || c[16] != ':' {
			return false
		}
		*(*[14]byte)(out[:]) = [14]byte{c[0], c[1], c[2], c[3], c[5], c[6], c[8], c[9], c[11], c[12], c[14], c[15], c[17], c[18]}
		fraction = bytes.TrimSuffix(c[19:], []byte("Z"))
	} else {
		// A packed number drops its leading zeros.
		n := 0
		for n < len(c) && c[n]-'0' <= 9 {
			n++
		}
		fraction = c[n:]
		if n == 15 && c[0] == '0' {
			c, n = c[1:], 14
		}
		if n == 0 || n > 14 {
			return false
		}
		copy(out[14-n:], c[:n])
	}
	if len(fraction) == 0 {
		return true
	}
	copy(out[14:], fraction[1:])
	return len(fraction) <= 8 && (fraction[0] == '.' || fraction[0] == ',')
}

// parseTimestamp returns microseconds since 1970, and SAP's seventh fraction digit.
func parseTimestamp(cell []byte) (micros int64, seventh byte, how outcome) {
	c := trimBlanks(cell)
	if len(c) == 0 {
		return 0, 0, initial
	}
	var s [stampDigits]byte
	if !spellStamp(&s, c) {
		return 0, 0, invalid
	}
	days, dateHow := parseDate(s[:8])
	seconds, timeHow := parseTime(s[8:14])
	if dateHow != exact || timeHow != exact || seconds == secondsPerDay || !allDigits(s[14:]) {
		if string(s[:]) == "000000000000000000000" || bytes.HasPrefix(c, []byte("9999-99-99T99:99:99")) {
			return 0, 0, initial
		}
		return 0, 0, invalid
	}
	fraction := pair(s[14], s[15])*1e4 + pair(s[16], s[17])*1e2 + pair(s[18], s[19])
	return (days*secondsPerDay+seconds)*1e6 + int64(fraction), s[20] - '0', exact
}

func parseMicros(cell []byte) (int64, outcome) {
	micros, _, how := parseTimestamp(cell)
	return micros, how
}
