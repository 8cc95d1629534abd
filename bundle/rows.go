package bundle

import "github.com/satchel-sync/satchel/internal/wire"

// Value is one cell. Its Kind says whether Num or Data holds it, and its method Float returns a number of that kind.
type Value = wire.Value

// Kind is what a [Value] holds.
type Kind = wire.Kind

// The kinds. Unset marks a cell that an edit leaves alone.
const (
	Unset    = wire.Unset
	Null     = wire.Null
	Int      = wire.Int
	Float    = wire.Float
	Text     = wire.Text
	Blob     = wire.Blob
	Geometry = wire.Geometry
)

// IntValue returns a whole number as a cell.
func IntValue(n int64) Value { return wire.IntValue(n) }

// FloatValue returns a floating-point number as a cell.
func FloatValue(f float64) Value { return wire.FloatValue(f) }

// TextValue returns a text as a cell.
func TextValue(s string) Value { return wire.TextValue(s) }

// Row has a [Value] for each column of its layer.
type Row = wire.Row

// Layer is a table's definition: its Name, its Columns, and as Key the places of those that identify a row.
// ByFeature says that two edits of one row conflict even in different columns, and ByVertex that two edits of one
// geometry do so only where they meet.
type Layer = wire.Layer

// Column has a Name and a Type. Latest marks an edit stamp, which never conflicts.
type Column = wire.Column

// Type is a column's type, whatever the database calls it.
type Type = wire.Type

// The types, which docs/types.md describes.
const (
	TypeAny      = wire.TypeAny
	TypeBool     = wire.TypeBool
	TypeInt16    = wire.TypeInt16
	TypeInt32    = wire.TypeInt32
	TypeInt64    = wire.TypeInt64
	TypeFloat32  = wire.TypeFloat32
	TypeFloat64  = wire.TypeFloat64
	TypeDecimal  = wire.TypeDecimal
	TypeText     = wire.TypeText
	TypeBlob     = wire.TypeBlob
	TypeDate     = wire.TypeDate
	TypeInstant  = wire.TypeInstant
	TypeWallTime = wire.TypeWallTime
	TypeUUID     = wire.TypeUUID
	TypeJSON     = wire.TypeJSON
	TypeGeometry = wire.TypeGeometry
)

// Change is one edit of a row. Op says which kind it is, New holds the key and the
// cells that it sets, and Old holds what those were before an update.
type Change = wire.Change

// Op is what a [Change] does to its row.
type Op = wire.Op

// The operations.
const (
	Insert = wire.Insert
	Update = wire.Update
	Delete = wire.Delete
)

// Cause says why an edit does not fit, as a Code and its Fields. docs/format.md lists them.
type Cause = wire.Cause
