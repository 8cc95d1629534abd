package crs

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// epsg.py writes these two tables, and says what their lines hold.
var (
	//go:embed systems.txt
	systems string
	//go:embed datums.txt
	datums string
)

// definition is a coordinate system, from the table or from its well-known text.
type definition struct {
	datum datum
	// method is [geographic], or names a projection.
	method string
	// axes has the first letters of the directions of x and y.
	axes string
	// unit is that of the coordinates, in degrees or metres.
	unit float64
	// The projection's parameters are in degrees and metres. A scale of 0 is 1. first and second are its parallels, and
	// extra is the skew of Hotine's grid or the height of a Colombian one.
	lat, lon, scale, east, north, first, second, azimuth, extra float64
}

const geographic = "geographic"

// line returns the fields after the code in a table's line, and the text that follows the line.
func line(table string, code int64) (fields []string, rest string) {
	_, rest, _ = strings.Cut(table, "\n"+strconv.FormatInt(code, 10)+" ")
	text, rest, _ := strings.Cut(rest, "\n")
	return strings.Fields(text), rest
}

// scan reads numbers. Those that are absent stay 0.
func scan(fields []string, into ...*float64) {
	for i := range min(len(fields), len(into)) {
		*into[i], _ = strconv.ParseFloat(strings.TrimSpace(fields[i]), 64) // a text that is no number reads as 0
	}
}

// byCode reports whether the table lists an EPSG system. One that is refused has no method.
func byCode(code int64) (d definition, listed bool) {
	fields, _ := line(systems, code)
	if len(fields) < 3 {
		return d, len(fields) > 0
	}
	datumCode, _ := strconv.ParseInt(fields[0], 10, 64) // epsg.py wrote it
	d = definition{datum: datumByCode(datumCode), method: fields[1], axes: fields[2]}
	scan(fields[3:], &d.unit, &d.lat, &d.lon, &d.scale, &d.east, &d.north, &d.first, &d.second, &d.azimuth, &d.extra)
	return d, true
}

func datumByCode(code int64) datum {
	d := datum{code: code}
	fields, rest := line(datums, code)
	scan(fields, &d.axis, &d.f, &d.meridian)
	d.names = fields[3:]
	d.ellipsoid = newEllipsoid(d.axis, d.f)
	for text := range strings.Lines(rest) {
		if text[0] != '\t' {
			break
		}
		var s shift
		scan(strings.Fields(text), &s.west, &s.south, &s.east, &s.north, &s.move.x, &s.move.y, &s.move.z, &s.turn.x, &s.turn.y, &s.turn.z)
		d.shifts = append(d.shifts, s)
	}
	return d
}

// notOfAName matches what the table leaves out of a datum's name.
var notOfAName = lazy.Regexp(`^d_|[ _]ensemble$|[^a-z0-9]`)

func datumByName(name string) (datum, bool) {
	name = notOfAName().ReplaceAllString(strings.ToLower(name), "")
	for text := range strings.Lines(datums) {
		if text[0] == '\t' || text[0] == '#' || !strings.Contains(text, name) {
			continue
		}
		if fields := strings.Fields(text); slices.Contains(fields[4:], name) {
			code, _ := strconv.ParseInt(fields[0], 10, 64) // epsg.py wrote it
			return datumByCode(code), true
		}
	}
	return datum{}, false
}
