package spatial

import (
	"bytes"
	"time"

	"github.com/satchel-sync/satchel/internal/spelling"
	"github.com/satchel-sync/satchel/internal/wire"
)

// SQLite has no type for times. A query sees them as the asker's clocks show them, so that its own functions for dates
// work by those, and a collation compares them with times in any spelling.

const timeCollation = "satchel_time"

func collationOf(c *wire.Column) string {
	switch {
	case c.Type == wire.TypeDate || c.Type == wire.TypeInstant || c.Type == wire.TypeWallTime:
		return timeCollation
	case c.Padded:
		return "RTRIM"
	case c.Type == wire.TypeUUID:
		return "NOCASE"
	}
	return "BINARY"
}

// wallTime returns what the asker's clocks show at a time, as if they were in UTC.
func (s *Session) wallTime(text string) (time.Time, bool) {
	t, ok := spelling.Time(text)
	if ok && spelling.HasZone(text) {
		_, offset := t.In(s.config.Now.Location()).Zone()
		t = t.UTC().Add(time.Duration(offset) * time.Second)
	}
	return t, ok
}

func (s *Session) registerTimes() error {
	// A scan compares each row with the same text.
	known := map[string]time.Time{}
	read := func(text []byte) (time.Time, bool) {
		t, ok := known[string(text)]
		if ok {
			return t, true
		}
		if len(known) > 10_000 {
			clear(known)
		}
		if t, ok = s.wallTime(string(text)); ok {
			known[string(text)] = t
		} else if !s.oddTimes[string(text)] {
			s.notATime = new(string(text))
		}
		return t, ok
	}
	return s.conn.CreateCollation(timeCollation, func(a, b []byte) int {
		first, isFirst := read(a)
		second, isSecond := read(b)
		if isFirst && isSecond {
			return first.Compare(second)
		}
		return bytes.Compare(a, b)
	})
}

// canonical spells a value as every node does, whichever editor has written it.
func (s *Session) canonical(c *wire.Column, v wire.Value) wire.Value {
	switch {
	case v.Kind == wire.Text && collationOf(c) == timeCollation:
		t, ok := s.wallTime(v.Data)
		if !ok && len(s.oddTimes) < mostOddTimes {
			s.oddTimes[v.Data] = true
		}
		if ok && c.Type != wire.TypeDate {
			return wire.TextValue(spelling.Clock(t))
		}
	case v.Kind == wire.Unset || v.Kind > wire.Blob:
		return wire.Value{Kind: wire.Null}
	}
	return c.Respelt(v)
}

const mostOddTimes = 10_000
