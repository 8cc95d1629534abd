package wire

import (
	"encoding/binary"
	"math"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/geo/grid"
)

// column is the cells of one column, split into streams. Each stream holds bytes
// of one sort, which zstd compresses better than a mixture. Empty streams at the
// end are left out, and a column with no streams is all unset.
type column []string

// The places of the streams in a column.
const (
	// formStream has a kind or a form for each cell, and then the column's style.
	formStream = iota
	// numberStream has varints: whole numbers, and the lengths of data.
	numberStream
	// dataStream has texts, blobs and 64-bit words.
	dataStream
	// geometryStreams is the first of the streams of a [geom.Packed].
	geometryStreams
	maxStreams = geometryStreams + len(geom.Packed{})
)

// A cell's form is its kind, or one of these.
const (
	// formDitto is the text of the last cell that had one.
	formDitto = 16 + iota
	// formKnown is an earlier text, by its place among those that were spelt out.
	formKnown
	// formDigits is the text of a whole number.
	formDigits
	// formGridded is a float on the column's grid, and formNudged one near it.
	formGridded
	formNudged
	// formWide is a float whose top 16 bits are a number, since those vary little. Payload 1 lacks it.
	formWide
	// formRatio is a float that is a quotient of whole numbers, such as a share or a density. Payload 1 lacks it too.
	formRatio
)

// style is how a column's numbers are written: a grid, and perhaps styleRising.
type style byte

// styleRising writes each whole number as its difference from the last.
const styleRising style = 0x80

func (s style) grid() grid.Grid { return grid.Grid(s &^ styleRising) }

// series is the last number of each form in a column.
type series struct {
	style
	last [formRatio + 1]int64
}

// base returns what a number of the given form is written relative to: the last such number, or 0.
func (s *series) base(form byte) int64 {
	if s.style&styleRising == 0 && form != byte(Birth) && form != formWide {
		return 0
	}
	return s.last[form]
}

// digits returns the number that s spells, if s is only digits with no leading
// zero. It refuses a short number, which takes no more room as a text.
func digits(s string) (int64, bool) {
	if len(s) < 5 || len(s) > 18 || s[0] == '0' {
		return 0, false
	}
	var n int64
	for _, c := range []byte(s) {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, true
}

// chooseStyle picks the style in which a sample of the n cells takes the fewest bits.
func chooseStyle(n int, at func(int) Value) style {
	const looks = 64
	var floats []uint64
	for i := 0; i < n; i += 1 + n/looks {
		if v := at(i); v.Kind == Float {
			floats = append(floats, uint64(v.Num))
		}
	}
	g := grid.Choose(floats, grid.Double)
	var plain, rising int
	var last int64
	for i := range min(n, 16*looks) {
		v := at(i)
		number, ok := v.Num, v.Kind == Int
		switch v.Kind {
		case Text:
			number, ok = digits(v.Data)
		case Float:
			number, _ = g.Split(uint64(v.Num))
			ok = true
		}
		if ok {
			plain += grid.Width(number)
			rising += grid.Width(number - last)
			last = number
		}
	}
	// Differences of unrelated numbers are hardly smaller, and repeat less.
	if 4*rising < 3*plain {
		return style(g) | styleRising
	}
	return style(g)
}

type columnWriter struct {
	series
	numbers, data []byte
	wkbs          []string
	// known has the place of each text among those that were spelt out.
	known map[string]int
	// text and birth are the data of the last cell of each kind.
	text, birth string
	// wide allows formWide and formRatio. misses is by how many the floats that were no ratio outnumber those that were.
	wide   bool
	misses int
}

// encodeColumn encodes n cells, which at returns by their row. memory is nil for payload 1.
func encodeColumn(n int, at func(int) Value, memory *geom.Memory) (column, error) {
	first := 0
	for first < n && at(first).Kind == Unset {
		first++
	}
	if first == n {
		return nil, nil
	}
	w := columnWriter{series: series{style: chooseStyle(n, at)}, known: map[string]int{}, wide: memory != nil}
	kinds := make([]byte, n, n+1)
	for i := first; i < n; i++ {
		kinds[i] = w.cell(at(i))
	}
	out := column{string(append(kinds, byte(w.style))), string(w.numbers), string(w.data)}
	if w.wkbs != nil {
		streams, err := geom.Pack(w.wkbs, memory)
		if err != nil {
			return nil, err
		}
		out = append(out, streams[:]...)
	}
	for out[len(out)-1] == "" {
		out = out[:len(out)-1]
	}
	return out, nil
}

func (w *columnWriter) number(form byte, n int64) {
	w.numbers = binary.AppendVarint(w.numbers, n-w.base(form))
	w.last[form] = n
}

func (w *columnWriter) bytes(s string) {
	w.numbers = binary.AppendUvarint(w.numbers, uint64(len(s)))
	w.data = append(w.data, s...)
}

// cell writes v, and returns its form.
func (w *columnWriter) cell(v Value) byte {
	switch v.Kind {
	case Text:
		if form := w.shortText(v.Data); form != byte(Text) {
			return form
		}
	case Float:
		if form := w.shortFloat(uint64(v.Num)); form != byte(Float) {
			return form
		}
	case Birth:
		if v.Data == w.birth {
			v.Data = ""
		} else {
			w.birth = v.Data
		}
	}
	if v.Kind.hasVarint() {
		w.number(byte(v.Kind), v.Num)
	} else if v.Kind.hasWord() {
		w.data = binary.LittleEndian.AppendUint64(w.data, uint64(v.Num))
	}
	if v.Kind == Geometry {
		w.wkbs = append(w.wkbs, v.Data)
	} else if v.Kind.hasData() {
		w.bytes(v.Data)
	}
	return byte(v.Kind)
}

// shortText writes s in a short form and returns that form. If none applies it
// returns the kind Text, and the caller must spell s out.
func (w *columnWriter) shortText(s string) byte {
	if s == w.text {
		return formDitto
	}
	w.text = s
	if n, ok := digits(s); ok {
		w.number(formDigits, n)
		return formDigits
	}
	if i, ok := w.known[s]; ok {
		w.numbers = binary.AppendUvarint(w.numbers, uint64(i))
		return formKnown
	}
	w.known[s] = len(w.known)
	return byte(Text)
}

// shortFloat is like shortText for the float with the given bits.
func (w *columnWriter) shortFloat(bits uint64) byte {
	at, nudge := w.grid().Split(bits)
	if w.grid() == grid.Double || nudge < math.MinInt8 || nudge > math.MaxInt8 {
		if !w.wide {
			return byte(Float)
		}
		if w.ratio(bits) {
			return formRatio
		}
		w.number(formWide, int64(bits>>48))
		w.data = binary.LittleEndian.AppendUint64(w.data, bits)[:len(w.data)+6]
		return formWide
	}
	w.number(formGridded, at)
	if nudge == 0 {
		return formGridded
	}
	w.data = append(w.data, byte(nudge))
	return formNudged
}

// ratio writes a float as a quotient, if it is one. The search is slow, so it ends for a column that has few.
func (w *columnWriter) ratio(bits uint64) bool {
	const patience = 16
	if w.misses == patience {
		return false
	}
	r, ok := grid.RatioOf(bits)
	if !ok {
		w.misses++
		return false
	}
	w.misses = max(w.misses-1, 0)
	w.number(formRatio, r.Above)
	w.data = binary.AppendUvarint(w.data, 3*r.Below+grid.Zigzag(r.Nudge))
	return true
}
