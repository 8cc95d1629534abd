package gpkg

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/satchel-sync/satchel/internal/geo/geom"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/system/nocopy"
	"github.com/satchel-sync/satchel/internal/wire"
)

// The flags of a GeoPackage geometry blob.
const (
	flagLittleEndian = 1 << 0
	flagEnvelopeXY   = 1 << 1
	flagEmpty        = 1 << 4
	flagExtended     = 1 << 5
)

// envelopeSizes is the size in bytes of a blob's envelope, by the code in its flags.
var envelopeSizes = [...]int{0, 32, 48, 48, 64}

// splitBlob returns the envelope and the WKB of a standard geometry blob.
func splitBlob(blob []byte) (envelope, wkb []byte, ok bool) {
	if len(blob) < 8 || blob[0] != 'G' || blob[1] != 'P' || blob[2] != 0 || blob[3]&flagExtended != 0 {
		return nil, nil, false
	}
	code := int(blob[3] >> 1 & 7)
	if code >= len(envelopeSizes) || len(blob) < 8+envelopeSizes[code] {
		return nil, nil, false
	}
	end := 8 + envelopeSizes[code]
	return blob[8:end], blob[end:], true
}

// geometryValue drops what editors vary: the envelope and the byte order. A
// blob that is no standard geometry stays the blob that it is.
func geometryValue(blob []byte, buffer *[]byte) wire.Value {
	if _, wkb, ok := splitBlob(blob); ok {
		normal, _, err := geom.Normalize(slices.Grow((*buffer)[:0], len(wkb)), wkb)
		// A large one is not worth a second copy.
		if err == nil && len(normal) > store.BatchBytes {
			*buffer = nil
			return wire.Value{Kind: wire.Geometry, Data: nocopy.String(normal)}
		}
		*buffer = normal
		if err == nil {
			return wire.Value{Kind: wire.Geometry, Data: string(normal)}
		}
	}
	return wire.Value{Kind: wire.Blob, Data: string(blob)}
}

// appendBlob appends a geometry as a GeoPackage blob, and also returns what it measured.
func appendBlob(dst []byte, wkb string, srs int32) ([]byte, geom.Outline, error) {
	outline, err := geom.Measure(nocopy.Bytes(wkb))
	flags := byte(flagLittleEndian)
	if outline.Box.Empty() {
		flags |= flagEmpty
	} else if outline.Type != geom.Point {
		flags |= flagEnvelopeXY
	}
	dst = binary.LittleEndian.AppendUint32(append(dst, 'G', 'P', 0, flags), uint32(srs))
	if b := outline.Box; flags&flagEnvelopeXY != 0 {
		for _, f := range [...]float64{b.MinX, b.MaxX, b.MinY, b.MaxY} {
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
		}
	}
	return append(dst, wkb...), outline, err
}

// blobBox returns a geometry's bounds, which are empty if it is empty or cannot be read.
func blobBox(blob []byte) geom.Box {
	envelope, wkb, ok := splitBlob(blob)
	if !ok || blob[3]&flagEmpty != 0 {
		return geom.NoBox
	}
	if len(envelope) == 0 {
		outline, err := geom.Measure(wkb)
		if err != nil {
			return geom.NoBox
		}
		return outline.Box
	}
	var order binary.ByteOrder = binary.BigEndian
	if blob[3]&flagLittleEndian != 0 {
		order = binary.LittleEndian
	}
	at := func(i int) float64 { return math.Float64frombits(order.Uint64(envelope[8*i:])) }
	return geom.Box{MinX: at(0), MaxX: at(1), MinY: at(2), MaxY: at(3)}
}

// registerFunctions supplies what the standard's triggers call: those of the
// rtree, and those that version 1.0 put on geometry type and SRS.
func registerFunctions(c *sqlite3.Conn) (err error) {
	const flags = sqlite3.DETERMINISTIC | sqlite3.INNOCUOUS
	ofBlob := func(name string, fn func(sqlite3.Context, []byte)) {
		err = errors.Join(err, c.CreateFunction(name, 1, flags, func(ctx sqlite3.Context, args ...sqlite3.Value) {
			if args[0].Type() != sqlite3.NULL {
				fn(ctx, args[0].RawBlob())
			}
		}))
	}
	for name, side := range map[string]func(geom.Box) float64{
		"ST_MinX": func(b geom.Box) float64 { return b.MinX }, "ST_MaxX": func(b geom.Box) float64 { return b.MaxX },
		"ST_MinY": func(b geom.Box) float64 { return b.MinY }, "ST_MaxY": func(b geom.Box) float64 { return b.MaxY },
	} {
		ofBlob(name, func(ctx sqlite3.Context, blob []byte) {
			if box := blobBox(blob); !box.Empty() {
				ctx.ResultFloat(side(box))
			}
		})
	}
	ofBlob("ST_IsEmpty", func(ctx sqlite3.Context, blob []byte) { ctx.ResultBool(blobBox(blob).Empty()) })
	ofBlob("ST_GeometryType", func(ctx sqlite3.Context, blob []byte) {
		_, wkb, _ := splitBlob(blob)
		if outline, err := geom.Measure(wkb); err == nil {
			ctx.ResultText(geom.Name(outline.Type))
		}
	})
	ofBlob("ST_SRID", func(ctx sqlite3.Context, blob []byte) {
		if _, _, ok := splitBlob(blob); ok && blob[3]&flagLittleEndian != 0 {
			ctx.ResultInt(int(int32(binary.LittleEndian.Uint32(blob[4:]))))
		} else if ok {
			ctx.ResultInt(int(int32(binary.BigEndian.Uint32(blob[4:]))))
		}
	})
	return errors.Join(err, c.CreateFunction("GPKG_IsAssignable", 2, flags, func(ctx sqlite3.Context, args ...sqlite3.Value) {
		ctx.ResultBool(assignable(foldName(args[0].Text()), foldName(args[1].Text())))
	}))
}

var supertype = map[string]string{
	"linestring": "curve", "circularstring": "curve", "compoundcurve": "curve",
	"polygon": "curvepolygon", "curvepolygon": "surface",
	"multipolygon": "multisurface", "multilinestring": "multicurve",
	"multisurface": "geometrycollection", "multicurve": "geometrycollection", "multipoint": "geometrycollection",
}

// assignable reports whether a column of one geometry type may hold a value of another. The names are in lower case.
func assignable(column, value string) bool {
	for ; value != ""; value = supertype[value] {
		if value == column {
			return true
		}
	}
	return column == "geometry"
}
