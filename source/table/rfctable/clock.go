package rfctable

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spile-agent/spile/rfc"
)

// hostSkew is how far this host's clock may be ahead of the system's.
const hostSkew = time.Minute

// Now errs early where the system does not give its time: it is then this
// host's, less hostSkew, and without summer time.
func (r *reader) Now(ctx context.Context) (time.Time, error) {
	stamp, err := r.call(ctx, "BDL_GET_CENTRAL_TIMESTAMP", rfc.Params{})
	if err != nil && !refused(err) {
		return time.Time{}, err
	}
	host := time.Now()
	wall, timed := wallClock(stamp.Fields)

	info, err := r.call(ctx, "RFC_SYSTEM_INFO", rfc.Params{})
	if err != nil && !refused(err) {
		return time.Time{}, err
	}
	east, zoned := zoneOffset(info.Fields["RFCSI_EXPORT-RFCTZONE"].Text)
	switch {
	case !timed && !zoned:
		return time.Time{}, errors.New("SAP gives neither its time nor its zone; let the user call BDL_GET_CENTRAL_TIMESTAMP or RFC_SYSTEM_INFO (S_RFC)")
	case !timed:
		return host.Add(-hostSkew).Truncate(time.Second).In(time.FixedZone("", int(east.Seconds()))), nil
	case !zoned:
		// Rounding up makes the moment early, if the clocks are over hostSkew apart.
		const step = 15 * time.Minute
		east = (wall.Sub(host) - hostSkew + step/2).Round(step)
	case info.Fields["RFCSI_EXPORT-RFCDAYST"].Text != "":
		east += time.Hour
	}
	return wall.Add(-east).In(time.FixedZone("", int(east.Seconds()))), nil
}

func wallClock(stamp rfc.Fields) (time.Time, bool) {
	wall, err := time.Parse("20060102150405", stamp["TAG"].Text+stamp["UHRZEIT"].Text)
	return wall, err == nil
}

// zoneOffset reads RFCTZONE, which may have its minus on either side.
func zoneOffset(text string) (time.Duration, bool) {
	seconds, err := strconv.Atoi(strings.Trim(text, " -"))
	if strings.Contains(text, "-") {
		seconds = -seconds
	}
	return time.Duration(seconds) * time.Second, err == nil
}
