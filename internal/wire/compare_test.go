package wire

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestValuesAreComparedNotSpellings(t *testing.T) {
	text, null := TextValue, Value{Kind: Null}
	for _, c := range []struct {
		of   Type
		a, b Value
		want bool
	}{
		{TypeFloat64, IntValue(2), FloatValue(2), true},
		{TypeFloat64, FloatValue(0), FloatValue(math.Copysign(0, -1)), true},
		{TypeFloat64, FloatValue(math.NaN()), FloatValue(-math.NaN()), true},
		{TypeInt64, IntValue(1<<53 + 1), FloatValue(1 << 53), false},
		{TypeInt64, IntValue(math.MinInt64), FloatValue(1 << 63), false},
		{TypeInt64, IntValue(0), null, false},
		{TypeDecimal, text("1.50"), FloatValue(1.5), true},
		{TypeDecimal, text("02.0"), IntValue(2), true},
		{TypeInstant, text("2024-03-01T12:00:00.000Z"), text("2024/03/01 14:00:00+02"), true},
		{TypeInstant, text("2024-03-01T12:00:00Z"), text("2024-03-01T12:00:00+02:00"), false},
		{TypeWallTime, text("2024-03-01T12:00:00"), text("2024-03-01T12:00:00+02:00"), true},
		{TypeDate, text("2024-03-01"), text("2024/3/1"), true},
		{TypeUUID, text("{AB-CD}"), text("abcd"), true},
		{TypeText, text("2024-03-01"), text("2024/3/1"), false},
		{TypeText, text(""), null, false},
		{TypeAny, text("a"), Value{Kind: Blob, Data: "a"}, false},
	} {
		l := &Layer{Key: []int{0}, Columns: []Column{{Type: c.of}}}
		col := &l.Columns[0]
		a, b := Row{c.a}, Row{c.b}
		got := []bool{
			col.Same(c.a, c.b),
			col.Same(col.Digest(c.a), c.b),
			col.Same(c.a, col.Digest(c.b)),
			l.Hash(a, true) == l.Hash(b, true),
			l.Identity(a) == l.Identity(b),
		}
		if slices.Contains(got, !c.want) {
			t.Errorf("%s %v and %v: value, digests, hash and identity say %v", c.of, c.a, c.b, got)
		}
	}
}

func TestHash(t *testing.T) {
	l := &Layer{Columns: []Column{{}, {}, {Latest: true}}}
	a, null := TextValue("a"), Value{Kind: Null}
	if l.Hash(Row{a}, true) != l.Hash(Row{a, null}, true) {
		t.Error("a new, empty column changes the hash")
	}
	if l.Hash(Row{a, null}, true) == l.Hash(Row{null, a}, true) {
		t.Error("a value's column does not count")
	}
	stamped := Row{a, a, a}
	if l.Hash(stamped, false) != l.Hash(stamped[:2], false) || l.Hash(stamped, true) == l.Hash(stamped[:2], true) {
		t.Error("stamps must count only when asked for")
	}
}

func TestIdentity(t *testing.T) {
	l := &Layer{Key: []int{0, 1}, Columns: make([]Column, 2)}
	var ordered []string
	for _, n := range []int64{math.MinInt64, -1, 0, 255, 256, math.MaxInt64} {
		ordered = append(ordered, l.Identity(Row{IntValue(n), IntValue(0)}))
	}
	if !slices.IsSorted(ordered) {
		t.Error("whole numbers lose their order")
	}
	id := func(a, b string) string { return l.Identity(Row{TextValue(a), TextValue(b)}) }
	if id("ab", "c") == id("a", "bc") || strings.HasPrefix(id("a", "bc"), id("a", "b")) {
		t.Error("the parts of a key run together")
	}
	if long := strings.Repeat("x", 1000); len(id(long, "a")) > maxPlainID || id(long, "a") == id(long, "b") {
		t.Error("long keys must be short, and apart")
	}
}
