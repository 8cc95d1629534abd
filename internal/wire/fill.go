package wire

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// Fill says what gives a new row its value in a column.
type Fill string

// The ways to fill a column. They are part of the format.
const (
	// FillUUID is a random uuid, which any node can make.
	FillUUID Fill = "uuid"
	// FillDefault is an expression that any node of central's engine can work out.
	FillDefault Fill = "default"
	// FillCentral is an expression that needs central's own functions or sequences.
	FillCentral Fill = "central"
	// FillTrigger says that one of central's triggers may set the column.
	FillTrigger Fill = "trigger"
	// FillNext is for a whole-number key that nothing else fills. Central takes the number above its highest.
	FillNext Fill = "next"
)

// OnlyAtCentral reports whether no unit can work the value out.
func (f Fill) OnlyAtCentral() bool { return f == FillCentral || f == FillTrigger || f == FillNext }

// A row needs a key from its first save on. Where only central can make that, the unit's table gives the row a
// stand-in, and central replaces it.

// StandInMark starts a stand-in of text. Hexadecimal digits follow.
const StandInMark = "~"

// StandInUUID starts a stand-in that is a uuid. No version of uuid has these digits.
const StandInUUID = "ffffffff-0000-0000-"

const usualStandInDigits = 12

// StandInDigits returns how many digits a stand-in has in a text column.
func (c *Column) StandInDigits() int {
	if c.Size > 0 {
		return min(usualStandInDigits, c.Size-len(StandInMark))
	}
	return usualStandInDigits
}

// StandInRange returns the lowest of the numbers that are stand-ins in a column, and how many there are. The count is
// 0 if the column does not hold whole numbers.
func (c *Column) StandInRange() (lowest, count int64) {
	switch c.Type {
	case TypeInt16:
		return math.MinInt16 + 1, 1 << 12
	case TypeInt32:
		return math.MinInt32 + 1, 1 << 24
	case TypeInt64:
		// A double holds these exactly, and some of QGIS's widgets go by way of one.
		return -9e15, 1 << 40
	}
	return 0, 0
}

// TakesStandIn reports whether column i is a key that central fills, with a type whose values can be stand-ins.
func (l *Layer) TakesStandIn(i int) bool {
	c := &l.Columns[i]
	_, count := c.StandInRange()
	suits := count > 0 || c.Type == TypeUUID || c.Type == TypeText && c.Choices == nil && c.StandInDigits() > 0
	return suits && c.Fill != "" && l.IsKey(i) && !l.Numbered && !l.Refers(i)
}

// StandIn makes a stand-in for a column that takes one, from random bytes.
func (c *Column) StandIn(random [32]byte) Value {
	digits := hex.EncodeToString(random[:])
	switch lowest, count := c.StandInRange(); {
	case count > 0:
		return IntValue(lowest + int64(binary.BigEndian.Uint64(random[:])%uint64(count)))
	case c.Type == TypeUUID:
		return TextValue(StandInUUID + digits[:4] + "-" + digits[4:16])
	}
	return TextValue(StandInMark + digits[:c.StandInDigits()])
}

var (
	// copySuffix is what QGIS appends to a unique text when it splits or duplicates a feature.
	// It counts from 1, so a year or a padded number is none.
	copySuffix  = lazy.Regexp(`_[1-9]\d?$`)
	textStandIn = lazy.Regexp(`^` + StandInMark + `[0-9a-f]+(_\d+)* *$`)
	// noUUID matches what QGIS saves in place of a new uuid: a copy of another, or the SQL of the first release's default.
	noUUID = lazy.Regexp(`^\{?[[:xdigit:]-]{32,36}\}?(_\d+)+$|^\(?lower\(hex\(randomblob\(`)
)

// IsStandIn reports whether a new row's cell in column i only stands in for the value that central is to give it.
func (l *Layer) IsStandIn(i int, v Value) bool {
	c := &l.Columns[i]
	lowest, count := c.StandInRange()
	switch {
	case v.Kind == Text && (c.Fill == FillUUID || c.Fill != "" && c.Type == TypeUUID) && !l.Refers(i) && noUUID().MatchString(v.Data):
		return true
	case !l.TakesStandIn(i):
		return false
	case v.Kind == Int:
		return lowest <= v.Num && v.Num < lowest+count
	}
	return v.Kind == Text && (textStandIn().MatchString(v.Data) || strings.HasPrefix(v.Data, StandInUUID))
}

// standInToken matches what may be a stand-in within a text, such as a list. Short ones are too like other values.
var standInToken = lazy.Regexp(
	`(?:` + StandInMark + `[0-9a-f]{4,}|` + StandInUUID + `[0-9a-f-]{17})(?:_\d+)*|-2\d{9}\b|-[89]\d{15}\b`)

// Token spells a stand-in as [ReplaceStandIns] finds it, or a key as it takes the place of one.
func Token(v Value) string {
	if v.Kind == Int {
		return strconv.FormatInt(v.Num, 10)
	}
	return strings.TrimRight(v.Data, " ")
}

// IsUniqueToken reports whether a stand-in has so many random digits that no other row is ever given it.
func IsUniqueToken(token string) bool { return len(token) > usualStandInDigits }

// ReplaceStandIns returns a cell in which replace has had its say on whatever looks like a stand-in. The cell may be
// one, or a text that holds some.
func ReplaceStandIns(v Value, replace func(token string) string) Value {
	const highest = math.MinInt32 / 2
	switch {
	case v.Kind == Text && (strings.Contains(v.Data, StandInMark) || strings.Contains(v.Data, "-")):
		v.Data = standInToken().ReplaceAllStringFunc(v.Data, replace)
	case v.Kind == Int && v.Num < highest:
		if n, err := strconv.ParseInt(replace(Token(v)), 10, 64); err == nil {
			v.Num = n
		}
	case v.Kind == Float && v.Float() < highest:
		if f, err := strconv.ParseFloat(replace(strconv.FormatFloat(v.Float(), 'f', -1, 64)), 64); err == nil {
			v = FloatValue(f)
		}
	}
	return v
}

// CopiedFrom returns the text from which QGIS would have made v for a copy of a feature.
func CopiedFrom(v Value) (original Value, ok bool) {
	at := copySuffix().FindStringIndex(v.Data)
	if v.Kind != Text || at == nil {
		return Value{}, false
	}
	return TextValue(v.Data[:at[0]]), true
}

// Respelt returns v as PostgreSQL stores it in this column, where that is known without asking.
func (c *Column) Respelt(v Value) Value {
	switch {
	case v.Kind != Text:
	case c.Type == TypeUUID:
		if id, err := uuid.Parse(v.Data); err == nil {
			return TextValue(id.String())
		}
	case c.Padded:
		return TextValue(v.Data + strings.Repeat(" ", max(0, c.Size-utf8.RuneCountInString(v.Data))))
	}
	return v
}
