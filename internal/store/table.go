package store

import (
	"cmp"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Listing is a table, with the reason why it is not synced, if there is one.
type Listing struct {
	Name, Skip string
	// Alias is another name that people may give it by.
	Alias string
}

// Location says what the database has under a layer's table name.
type Location struct {
	// Name is the one that Describe takes.
	Name string
	// Exists says that there is such a table, and Occupied that it has rows.
	Exists, Occupied bool
}

// ColumnChange adds a column if Old is nil, drops it if New is, and else renames or retypes it.
type ColumnChange struct {
	Old, New *wire.Column
	Retyped  bool
}

// Name returns the column's name for a message.
func (c ColumnChange) Name() string { return cmp.Or(c.Old, c.New).Name }

// Description is a table described as a layer, without the parts that depend on other layers.
type Description struct {
	Layer   wire.Layer
	Foreign []ForeignKey
	// Declared is the type of each column, as the engine spells it.
	Declared []string
	// Ignored lists those of the columns to ignore that the table has.
	Ignored []string
}

// ForeignKey is a reference by names. An empty To means the table's key.
type ForeignKey struct {
	Columns  []string    `msgpack:"Columns"`
	Table    string      `msgpack:"Table"`
	To       []string    `msgpack:"To"`
	Declared bool        `msgpack:"Declared"`
	OnDelete wire.Action `msgpack:"OnDelete"`
	OnUpdate wire.Action `msgpack:"OnUpdate"`
	// List says that each cell holds several keys.
	List bool `msgpack:"List,omitempty"`
}

// Guard is what a layer's triggers refuse.
type Guard struct {
	// All, if set, is the message with which every edit is refused.
	All string
	// Locked is the message for a row that was passed to Lock.
	Locked string
	// OwnerColumn, if set, must hold Owner, which it is given when it is empty.
	// An edit of any other row is refused with the message Foreign.
	OwnerColumn, Owner, Foreign string
}

// Capture is the state in which Track found the triggers.
type Capture int

const (
	// Intact triggers have noted every change.
	Intact Capture = iota
	// Partial notes may lack changes, so the whole table must be compared.
	Partial
	// Gone triggers mean that the table may have been replaced.
	Gone
)

// Table is what this node's table is like, beyond its layer's definition.
type Table struct {
	Capture Capture
	// Reuses says that the database may give a deleted row's number to a new row.
	Reuses bool
	// Sequence names the sequence that numbers the rows, if other tables can share
	// it, and Drawn is the last number that anyone has taken from it.
	Sequence string
	Drawn    int64
	// KeepsSRID says that each geometry keeps an SRID of its own.
	KeepsSRID bool
	// Unique lists the layer's columns that are in a unique index, other than the key's.
	Unique []int
	// Declared is the type of each of the layer's columns, as the engine spells it.
	Declared []string
	// Extra names the columns that do not travel.
	Extra []string
	// Cascades reports whether deleting a row may change others.
	Cascades func() (bool, error)
	// Holds reports whether stored is what this engine or its editors make of the
	// value exact, for example by rounding it. Such a difference is not an edit.
	Holds func(c *wire.Column, exact, stored wire.Value) bool
}

// Holder is a column that holds the keys of a numbered layer.
type Holder struct {
	Layer  *wire.Layer
	Column int
}

// Move is a change of key.
type Move struct{ From, To int64 }
