package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// LayerID names a layer for life. It is random, so that a central restored from
// a backup never gives an old layer's id to a new one.
type LayerID uint32

// Type is a column's type, as far as engines must agree on it.
type Type string

// The column types.
const (
	// TypeAny is a SQLite column whose values are of mixed kinds.
	TypeAny      Type = "any"
	TypeBool     Type = "bool"
	TypeInt16    Type = "int16"
	TypeInt32    Type = "int32"
	TypeInt64    Type = "int64"
	TypeFloat32  Type = "float32"
	TypeFloat64  Type = "float64"
	TypeDecimal  Type = "decimal"
	TypeText     Type = "text"
	TypeBlob     Type = "blob"
	TypeDate     Type = "date"
	TypeInstant  Type = "instant"
	TypeWallTime Type = "walltime"
	TypeUUID     Type = "uuid"
	TypeJSON     Type = "json"
	TypeGeometry Type = "geometry"
)

// ExactDigits is how many decimal digits a double always keeps.
const ExactDigits = 15

// Layer is central's definition of a table under sync.
type Layer struct {
	ID   LayerID `msgpack:"id"`
	Name string  `msgpack:"name"`
	Mode string  `msgpack:"mode"`
	// ByFeature makes any two concurrent edits of one row a conflict.
	ByFeature bool `msgpack:"byfeature,omitempty"`
	// ByVertex merges two edits of different stretches of one geometry.
	ByVertex bool `msgpack:"byvertex,omitempty"`
	// Owner is the column that names a row's unit, in a backup layer.
	Owner int `msgpack:"owner,omitempty"`
	// ByArea gives a unit with an area only the rows that touch it.
	ByArea bool `msgpack:"byarea,omitempty"`
	// Follow is the column by whose reference a row goes where its parent goes by area. With none, a layer without
	// geometry follows every such reference, unless FollowsNone is set.
	Follow      *int `msgpack:"follow,omitempty"`
	FollowsNone bool `msgpack:"followsnone,omitempty"`
	// Ignored names the table's columns that stay at each node.
	Ignored []string `msgpack:"ignored,omitempty"`
	Style   *Style   `msgpack:"style,omitempty"`
	// Columns are those that travel. A column keeps its place for life.
	Columns []Column `msgpack:"columns"`
	// Key lists the columns that identify a row.
	Key []int `msgpack:"key"`
	// Numbered says that the key is one column which the database counts up.
	Numbered bool `msgpack:"numbered,omitempty"`
	// Dense says that new rows get their numbers with no gaps, and not from blocks.
	Dense      bool        `msgpack:"dense,omitempty"`
	References []Reference `msgpack:"references,omitempty"`
	// Pointers are references whose cells hold plain numbers, never birth ids, and
	// bring no rows along: lists of keys, and relations that nobody has confirmed.
	Pointers []Reference `msgpack:"pointers,omitempty"`
	Indexes  []Index     `msgpack:"indexes,omitempty"`
	// Checks are those of central's CHECK constraints that a GeoPackage can enforce.
	Checks  []Check `msgpack:"checks,omitempty"`
	Comment string  `msgpack:"comment,omitempty"`
	// View says that central's rows are the result of a query, so that no node may edit them.
	View   bool   `msgpack:"view,omitempty"`
	Origin Origin `msgpack:"origin"`
}

// Column is one column of a layer.
type Column struct {
	Name string `msgpack:"name"`
	Type Type   `msgpack:"type"`
	// Size is the most characters of a text, or digits of a decimal; 0 is no limit.
	Size    int  `msgpack:"size,omitempty"`
	NotNull bool `msgpack:"notnull,omitempty"`
	// Default holds one value if the column's default is a constant.
	Default Row `msgpack:"default,omitempty"`
	// Fill says what gives a new row its value, if that is left empty and the default is no constant.
	Fill Fill `msgpack:"fill,omitempty"`
	// Clock says that the default is the present day or time, and nothing more.
	Clock bool `msgpack:"clock,omitempty"`
	// Choices are the labels of an enum.
	Choices []string `msgpack:"choices,omitempty"`
	// Padded says that central fills a text up to Size with spaces.
	Padded  bool   `msgpack:"padded,omitempty"`
	Comment string `msgpack:"comment,omitempty"`
	// Initial holds, for a column that was added later, the value that it gave the rows already there.
	Initial Row `msgpack:"initial,omitempty"`
	// Tag is random, for a column that was added later. A central that was restored may give its place to another.
	Tag uint32 `msgpack:"tag,omitempty"`
	// Dropped marks a column that no table has any more.
	Dropped bool `msgpack:"dropped,omitempty"`
	// Declared is the type of an added or retyped column as Engine spells it.
	Engine   string `msgpack:"engine,omitempty"`
	Declared string `msgpack:"declared,omitempty"`
	// Hidden marks the row number of a table that has no key of its own.
	Hidden bool `msgpack:"hidden,omitempty"`
	// Latest marks an edit stamp, which never conflicts.
	Latest bool `msgpack:"latest,omitempty"`
	// AddedAs is the first name of an added column that has been renamed.
	AddedAs string `msgpack:"addedas,omitempty"`
	// Attachments is the folder of the files whose paths the column holds, if those travel.
	Attachments string `msgpack:"attachments,omitempty"`
	// MoreFolders are further folders that its paths may lie in.
	MoreFolders []string `msgpack:"morefolders,omitempty"`
	// Numbers is the numbered layer whose keys this column holds, if any.
	Numbers LayerID `msgpack:"numbers,omitempty"`
	// Unrelated says that a person has declared the column to be no reference.
	Unrelated bool     `msgpack:"unrelated,omitempty"`
	Spatial   *Spatial `msgpack:"spatial,omitempty"`
}

// Spatial describes a geometry column.
type Spatial struct {
	// Type is an upper-case name such as MULTIPOLYGON or GEOMETRY.
	Type string `msgpack:"type"`
	// Z and M are 0 for prohibited, 1 for mandatory and 2 for optional.
	Z int `msgpack:"z,omitempty"`
	M int `msgpack:"m,omitempty"`
	// Mixed and Uneven say that some rows have another type, or other dimensions.
	Mixed   bool `msgpack:"mixed,omitempty"`
	Uneven  bool `msgpack:"uneven,omitempty"`
	Indexed bool `msgpack:"indexed,omitempty"`
	// Main marks, among several columns, the one that is the feature's geometry. If none is marked, the first is.
	Main bool `msgpack:"main,omitempty"`
	CRS  CRS  `msgpack:"crs"`
}

// CRS is a coordinate reference system. ID is its number at the origin, and
// means nothing elsewhere.
type CRS struct {
	ID          int32  `msgpack:"id"`
	Name        string `msgpack:"name,omitempty"`
	Authority   string `msgpack:"authority,omitempty"`
	Code        int64  `msgpack:"code,omitempty"`
	WKT         string `msgpack:"wkt,omitempty"`
	WKT2        string `msgpack:"wkt2,omitempty"`
	Proj        string `msgpack:"proj,omitempty"`
	Description string `msgpack:"description,omitempty"`
	// Epoch is the decimal year of the coordinates in a system that moves, or 0.
	Epoch float64 `msgpack:"epoch,omitempty"`
}

// Reference is a foreign key from one layer to another, or to itself.
type Reference struct {
	Columns []int   `msgpack:"columns"`
	Layer   LayerID `msgpack:"layer"`
	To      []int   `msgpack:"to"`
	// Declared is false for a relation that the database does not know of.
	Declared bool   `msgpack:"declared,omitempty"`
	OnDelete Action `msgpack:"ondelete,omitempty"`
	OnUpdate Action `msgpack:"onupdate,omitempty"`
	// Since is the central revision that added the reference to a layer that was
	// there already. Edits that were made before it hold plain numbers.
	Since uint64 `msgpack:"since,omitempty"`
	// List says that each cell holds several keys.
	List bool `msgpack:"list,omitempty"`
}

// Action is what a database does to rows whose parent goes or changes.
type Action string

// The actions, as SQL spells them. The empty action refuses.
const (
	Cascade    Action = "CASCADE"
	SetNull    Action = "SET NULL"
	SetDefault Action = "SET DEFAULT"
)

// Index is an index on plain columns, which either engine can build.
type Index struct {
	Columns []int `msgpack:"columns"`
	Unique  bool  `msgpack:"unique,omitempty"`
}

// Check is a CHECK constraint.
type Check struct {
	// Rule is the constraint as central spells it, for people.
	Rule string `msgpack:"rule"`
	// SQL is the condition in SQLite's dialect, cut where it names a column. Columns are those between its pieces.
	SQL     []string `msgpack:"sql"`
	Columns []int    `msgpack:"columns"`
}

// Origin lets a node on the same engine make the table exactly as it is at central.
type Origin struct {
	Engine string `msgpack:"engine"`
	// Table is the name that people give the table. Schema and Relation are its parts, in PostgreSQL.
	Table    string `msgpack:"table"`
	Schema   string `msgpack:"schema,omitempty"`
	Relation string `msgpack:"relation,omitempty"`
	// Create makes the table, and Finish its indexes once it is loaded.
	Create []string `msgpack:"create,omitempty"`
	Finish []string `msgpack:"finish,omitempty"`
	// Extensions are those that the statements use, in PostgreSQL.
	Extensions []Extension `msgpack:"extensions,omitempty"`
	// Catalog holds the rows that describe the table in the engine's own tables.
	Catalog []CatalogRows `msgpack:"catalog,omitempty"`
}

// Extension is an extension of PostgreSQL, and the schema that it has at central. Both are spelt as SQL.
type Extension struct {
	Name   string `msgpack:"name"`
	Schema string `msgpack:"schema"`
}

// CatalogRows are rows of one of an engine's own tables.
type CatalogRows struct {
	Table   string   `msgpack:"table"`
	Columns []string `msgpack:"columns"`
	Rows    []Row    `msgpack:"rows"`
}

// Equal reports whether two definitions say the same. An empty list and none are alike.
func (l *Layer) Equal(other *Layer) bool {
	a, errA := msgpack.Marshal(l)
	b, errB := msgpack.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Column returns the place of the named column, or -1.
func (l *Layer) Column(name string) int {
	return slices.IndexFunc(l.Columns, func(c Column) bool { return c.Name == name && !c.Dropped })
}

// Geometry returns the place of the column that holds the feature's geometry, or -1.
func (l *Layer) Geometry() int {
	first := -1
	for i, c := range l.Columns {
		switch {
		case c.Spatial == nil || c.Dropped:
		case c.Spatial.Main:
			return i
		case first < 0:
			first = i
		}
	}
	return first
}

// SetGeometry makes a spatial column the feature's geometry.
func (l *Layer) SetGeometry(main int) {
	first := slices.IndexFunc(l.Columns, func(c Column) bool { return c.Spatial != nil })
	for i, c := range l.Columns {
		if c.Spatial != nil {
			// Other definitions may share the old value.
			spatial := *c.Spatial
			spatial.Main = i == main && i != first
			l.Columns[i].Spatial = &spatial
		}
	}
}

// Folders returns the folders of the files that the column names, or nil if those do not travel.
func (c *Column) Folders() []string {
	if c.Attachments == "" {
		return nil
	}
	return append([]string{c.Attachments}, c.MoreFolders...)
}

// AddFolder lets the column name files in one more folder. With "" its files stop travelling.
func (c *Column) AddFolder(dir string) {
	switch {
	case dir == "" || c.Attachments == "":
		c.Attachments = dir
		c.MoreFolders = nil
	case !slices.Contains(c.Folders(), dir):
		c.MoreFolders = append(slices.Clip(c.MoreFolders), dir)
	}
}

// IsKey reports whether column i is part of the key.
func (l *Layer) IsKey(i int) bool { return slices.Contains(l.Key, i) }

// IsNumber reports whether column i is a key that the database counts up.
func (l *Layer) IsNumber(i int) bool { return l.Numbered && l.IsKey(i) }

// Refers reports whether column i is part of a reference or a pointer.
func (l *Layer) Refers(i int) bool {
	has := func(r Reference) bool { return slices.Contains(r.Columns, i) }
	return slices.ContainsFunc(l.References, has) || slices.ContainsFunc(l.Pointers, has)
}

// KeyOf returns a patch that holds only the key of row.
func (l *Layer) KeyOf(row Row) Row {
	key := make(Row, len(l.Columns))
	for _, i := range l.Key {
		key[i] = row[i]
	}
	return key
}

// Check returns an error if the definition does not hold together.
func (l *Layer) Check() error {
	if l.ID == 0 || l.Name == "" || len(l.Key) == 0 || len(l.Columns) > MaxColumns {
		return errors.New("it lacks an id, a name or a key, or has too many columns")
	}
	if l.Numbered && len(l.Key) != 1 {
		return errors.New("its numbered key has several columns")
	}
	used := append(slices.Clone(l.Key), l.Owner)
	for _, r := range slices.Concat(l.References, l.Pointers) {
		if len(r.Columns) == 0 || len(r.Columns) != len(r.To) {
			return errors.New("a reference does not match its target")
		}
		used = append(used, r.Columns...)
	}
	if l.Follow != nil {
		used = append(used, *l.Follow)
	}
	for _, x := range l.Indexes {
		used = append(used, x.Columns...)
	}
	for _, k := range l.Checks {
		if len(k.SQL) != len(k.Columns)+1 {
			return errors.New("a check does not match its columns")
		}
		used = append(used, k.Columns...)
	}
	if slices.Min(used) < 0 || slices.Max(used) >= len(l.Columns) {
		return errors.New("it names a column that it lacks")
	}
	for _, c := range l.Columns {
		if (c.Type == TypeGeometry) != (c.Spatial != nil) || len(c.Default) > 1 || len(c.Initial) > 1 {
			return fmt.Errorf("column %q does not match its type", c.Name)
		}
	}
	return nil
}

// The rules by which a layer merges: what two edits must share to conflict.
const (
	MergeByVertex  = "vertex"
	MergeByColumn  = "column"
	MergeByFeature = "feature"
)

// MergeRule returns the layer's.
func (l *Layer) MergeRule() string {
	switch {
	case l.ByFeature:
		return MergeByFeature
	case l.ByVertex:
		return MergeByVertex
	}
	return MergeByColumn
}

// ShapeOf returns the WKB of the feature's geometry in a row. It is empty if there is no row, or no geometry in it.
func (l *Layer) ShapeOf(row Row) string {
	if i := l.Geometry(); i >= 0 && row != nil && row[i].Kind == Geometry {
		return row[i].Data
	}
	return ""
}

// WithShape returns a copy of a row with another geometry, or for "" with none.
func (l *Layer) WithShape(row Row, wkb string) Row {
	row = slices.Clone(row)
	switch cell := &row[l.Geometry()]; {
	case wkb == "":
		*cell = Value{Kind: Null}
	case cell.Kind == Geometry:
		cell.Data = wkb
	default:
		*cell = Value{Kind: Geometry, Data: wkb}
	}
	return row
}
