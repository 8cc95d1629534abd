package wire

import (
	"encoding/binary"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
)

// Splice returns a value of kind [Splice] that stands for the geometry to, if it
// differs little from the geometry from. Otherwise it returns to. Num is the
// digest of from, and Data the bytes to keep, drop and add.
func (c *Column) Splice(from, to Value) Value {
	if from.Kind != Geometry || to.Kind != Geometry || from.Num != to.Num || c.Latest || c.Dropped {
		return to
	}
	// A splice must be smaller than the packed geometry, which is about a sixth of its WKB.
	room := len(to.Data)/6 - 8
	// Cut off the common end first, since added or removed vertices shift all that follows them.
	a, b := from.Data, to.Data
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	var script []byte
	for a != b {
		keep := 0
		for keep < min(len(a), len(b)) && a[keep] == b[keep] {
			keep++
		}
		a, b = a[keep:], b[keep:]
		drop, add := len(a), len(b)
		for n := 1; n+agreeing <= min(len(a), len(b)) && n <= room; n++ {
			if a[n:n+agreeing] == b[n:n+agreeing] {
				drop, add = n, n
				break
			}
		}
		for _, n := range [...]int{keep, drop, add} {
			script = binary.AppendUvarint(script, uint64(n))
		}
		if len(script)+add > room {
			return to
		}
		script = append(script, b[:add]...)
		a, b = a[drop:], b[add:]
	}
	if script == nil {
		return to
	}
	return Value{Kind: Splice, Num: c.Digest(from).Num, Data: string(script)}
}

// agreeing is how many equal bytes in a row end a difference. Two coordinates
// that are merely near each other share fewer.
const agreeing = 6

// Unsplice returns the geometry that a splice stands for. It reports false if from
// is not the geometry that the splice was made from, or the splice is garbled.
func (c *Column) Unsplice(from, splice Value) (Value, bool) {
	if from.Kind != Geometry || c.Digest(from).Num != splice.Num {
		return Value{}, false
	}
	old := cursor{rest: from.Data}
	script := cursor{rest: splice.Data}
	wkb := make([]byte, 0, len(from.Data)+len(splice.Data))
	for script.rest != "" {
		wkb = append(wkb, old.take(script.uvarint())...)
		old.take(script.uvarint())
		wkb = append(wkb, script.take(script.uvarint())...)
	}
	from.Data = nocopy.String(append(wkb, old.rest...))
	if old.bad || script.bad || geom.CheckNormal(from.Data) != nil {
		return Value{}, false
	}
	return from, true
}

// IsSplice reports whether v is of kind [Splice].
func (v Value) IsSplice() bool { return v.Kind == Splice }
