package store

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/wire"
)

// Listing is a table, with the reason why it is not synced, if there is one.
type Listing struct {
	Name, Skip string
	// Alias is another name that people may give it by.
	Alias string
	// Schema is the one that it is in, if the engine has schemas.
	Schema string
	// View says that it can only be published.
	View bool
}

// Location says what the database has under a layer's table name.
type Location struct {
	// Name is the one that Describe takes.
	Name string
	// Schema and Relation are its parts, in PostgreSQL.
	Schema, Relation string
	// Exists says that there is such a table, and Occupied that it has rows.
	Exists, Occupied bool
}

// Project is a QGIS project that is stored in the database.
type Project struct {
	// Schema is empty in a GeoPackage.
	Schema, Name string
	// Version changes when the project does.
	Version string
	// Size is the bytes that Read returns.
	Size int64
	// Read returns the project as a .qgz. It works until the transaction ends.
	Read func() ([]byte, error)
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
	// Unindexed says that no index keeps the key unique yet. [Tx.RestoreKey] makes one.
	Unindexed bool
	// Pinned names the columns that an editor cannot drop, since satchel's triggers name them.
	Pinned []string
	// Mixed names the geometry columns whose rows are in several coordinate systems.
	Mixed []string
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

// Constraints are those that a unit's table was given, so that it can lose the ones that central drops.
type Constraints struct {
	// Finish is the layer's [wire.Origin.Finish].
	Finish []string `msgpack:"Finish,omitempty"`
	// Unique names the columns of each unique index.
	Unique [][]string `msgpack:"Unique,omitempty"`
}

// ConstraintsOf returns the constraints of a layer's definition.
func ConstraintsOf(l *wire.Layer) Constraints {
	all := Constraints{Finish: l.Origin.Finish}
	for _, x := range l.Indexes {
		var names []string
		for _, i := range x.Columns {
			names = append(names, l.Columns[i].Name)
		}
		if x.Unique {
			all.Unique = append(all.Unique, names)
		}
	}
	return all
}

// Dropped returns the columns of each unique index that c has, and l does not.
func (c Constraints) Dropped(l *wire.Layer) [][]string {
	kept := ConstraintsOf(l).Unique
	return slices.DeleteFunc(slices.Clone(c.Unique), func(names []string) bool {
		return slices.ContainsFunc(kept, func(other []string) bool { return slices.Equal(names, other) })
	})
}

// ViewKeys returns the places of the columns that may tell a view's rows apart, the likeliest first.
func ViewKeys(columns []wire.Column) (places []int) {
	const most = 12
	usual := []string{"uuid", "ogc_fid", "gid", "fid", "id"}
	types := []wire.Type{wire.TypeInt16, wire.TypeInt32, wire.TypeInt64, wire.TypeUUID, wire.TypeText}
	for i, c := range columns {
		if slices.Contains(types, c.Type) {
			places = append(places, i)
		}
	}
	rank := func(i int) int { return slices.Index(usual, strings.ToLower(columns[i].Name)) }
	slices.SortStableFunc(places, func(a, b int) int { return rank(b) - rank(a) })
	return places[:min(len(places), most)]
}

// Guard is what a layer's triggers refuse.
type Guard struct {
	// All, if set, is the message with which every edit is refused.
	All string
	// Derived says that the rows come from a view of this database's, which gets no triggers.
	Derived bool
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
	// InOwnSystem returns what a stored geometry stands for, in a cell to which one with an SRID of its own was written.
	// An editor may have drawn it on one of the cell's earlier values. It is nil if the table keeps each row's SRID.
	InOwnSystem func(c *wire.Column, written, stored wire.Value, earlier ...wire.Value) wire.Value
	// InColumnSystem returns the WKB that is stored for such a geometry, and whether that is a conversion. It is nil if InOwnSystem is.
	InColumnSystem func(c *wire.Column, written wire.Value) (wkb string, converted bool)
	// SameBox returns the keys of some indexed rows whose geometry has about the bounds of this one. It is nil if InOwnSystem is.
	SameBox func(wkb string) ([]wire.Row, error)
	// Around hands over, with at least its key, each row whose bounds meet those of one of some geometries. It may repeat a row,
	// or add others. Without a spatial index it reads the table, once.
	Around func(wkbs []string, fn func([]wire.Row) error) error
	// Unique lists the layer's columns that are in a unique index, other than the key's.
	Unique []int
	// Declared is the type of each of the layer's columns, as the engine spells it.
	Declared []string
	// Extra names the columns that do not travel.
	Extra []string
	// Cut names the columns whose values the table itself keeps less exactly, so that no editor is to blame for that.
	Cut []string
	// Rewrites lists the layer's columns that a trigger or a type may change in a new row.
	Rewrites func() ([]int, error)
	// Rules returns a hash that changes when the table's defaults, constraints or comments may have.
	Rules func() (uint64, error)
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
