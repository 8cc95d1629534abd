package spatial

import (
	"strings"
	"time"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/system/lazy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// SQLite has no type for times. A query sees them as the asker's clocks show them, so that its own functions for dates
// work by those, and a collation compares them with times in any spelling.

const timeCollation = "satchel_time"

func collationOf(c *wire.Column) string {
	switch {
	case isTime(c.Type):
		return timeCollation
	case c.Padded:
		return "RTRIM"
	case c.Type == wire.TypeUUID:
		return "NOCASE"
	}
	return "BINARY"
}

// moment is a time as the asker's clocks show it.
type moment struct {
	// wall is that reading, as if it were in UTC.
	wall time.Time
	// early marks the first of the two moments with that reading, when the clocks are put back. Its text has a nanosecond more.
	early bool
}

func wallOf(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second).Truncate(time.Microsecond)
}

func (s *Session) moment(text string) (moment, bool) {
	t, ok := spelling.Time(text)
	if !ok || !spelling.HasZone(text) {
		return moment{wall: wallOf(t), early: earlyText().MatchString(text)}, ok
	}
	t = t.In(s.config.Now.Location())
	_, change := t.ZoneBounds()
	return moment{wall: wallOf(t), early: !change.IsZero() && !wallOf(t).Before(wallOf(change))}, true
}

const inNanoseconds = "2006-01-02T15:04:05.000000000"

var earlyText = lazy.Regexp(`^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{6}001$`)

func (m moment) String() string {
	if m.early {
		return m.wall.Add(1).Format(inNanoseconds)
	}
	return spelling.Clock(m.wall)
}

// withoutMark returns a value of a result without the nanosecond that marks an early [moment].
func (s *Session) withoutMark(v wire.Value) wire.Value {
	if v.Kind != wire.Text || len(v.Data) != len(inNanoseconds) || !earlyText().MatchString(v.Data) {
		return v
	}
	m, _ := s.moment(v.Data)
	return wire.TextValue(spelling.Clock(m.wall))
}

// timeKey returns a text that sorts as a time does. It notes one that is no time, for which the run is then refused.
func (s *Session) timeKey(text string) string {
	if key, known := s.timeKeys[text]; known {
		return key
	}
	m, ok := s.moment(text)
	if !ok {
		if !s.oddTimes[text] {
			s.notATime = &text
		}
		return text
	}
	key := m.wall.Format(inNanoseconds)
	if m.early {
		// It goes just before the hour's second pass.
		_, change := m.wall.AddDate(0, 0, -2).In(s.config.Now.Location()).ZoneBounds()
		key = wallOf(change).Add(-1).Format(inNanoseconds) + key
	}
	if len(s.timeKeys) > mostOddTimes {
		clear(s.timeKeys)
	}
	s.timeKeys[text] = key
	return key
}

func (s *Session) compareTimes(a, b []byte) int {
	return strings.Compare(s.timeKey(string(a)), s.timeKey(string(b)))
}

func notATime(text string) error {
	return refuse("%.50q is used as a time, and is none; write the year first, as in 2026-03-01 14:30", text)
}

// canonical spells a value as every node does, whichever editor has written it.
func (s *Session) canonical(c *wire.Column, v wire.Value) wire.Value {
	switch {
	case v.Kind == wire.Text && collationOf(c) == timeCollation:
		m, ok := s.moment(v.Data)
		if !ok && len(s.oddTimes) < mostOddTimes {
			s.oddTimes[v.Data] = true
		}
		if ok && c.Type != wire.TypeDate {
			return wire.TextValue(m.String())
		}
	case v.Kind == wire.Unset || v.Kind > wire.Blob:
		return wire.Value{Kind: wire.Null}
	}
	return c.Respelt(v)
}

const mostOddTimes = 10_000
