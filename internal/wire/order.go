package wire

// Order is a change to the network's set-up. Central carries out its own at
// once, and an admin unit's when it judges the revision that holds it.
type Order struct {
	Unit  *UnitOrder  `msgpack:"unit,omitempty"`
	Layer *LayerOrder `msgpack:"layer,omitempty"`
	// Add holds new layers, parents first. Their rows follow as edits.
	Add []*Layer `msgpack:"add,omitempty"`
}

// UnitOrder adds or changes a unit. A nil field stays as it is.
type UnitOrder struct {
	Peer `msgpack:",inline"`
	// Keys and Recipient are those of a new invite.
	Keys      *Chain `msgpack:"keys,omitempty"`
	Recipient string `msgpack:"recipient,omitempty"`
	// Expires is when that invite does, in Unix seconds.
	Expires int64 `msgpack:"expires,omitempty"`
	// Reads is the [Format] that a unit must read to join with that invite.
	Reads  int  `msgpack:"reads,omitempty"`
	Revoke bool `msgpack:"revoke,omitempty"`
	// Layers, unless nil, is the subscription; an empty one is to every layer.
	Layers []LayerID `msgpack:"layers"`
	// Area with no shape ends the unit's area.
	Area   *Area   `msgpack:"area,omitempty"`
	MayAsk *MayAsk `msgpack:"mayask,omitempty"`
	Every  *int64  `msgpack:"every,omitempty"`
	Window *string `msgpack:"window,omitempty"`
}

// LayerOrder changes or removes a layer. A nil or empty field stays as it is.
type LayerOrder struct {
	ID     LayerID `msgpack:"id"`
	Remove bool    `msgpack:"remove,omitempty"`
	Mode   string  `msgpack:"mode,omitempty"`
	// Owner and Latest name columns.
	Owner     string   `msgpack:"owner,omitempty"`
	Latest    []string `msgpack:"latest,omitempty"`
	ByFeature *bool    `msgpack:"byfeature,omitempty"`
	ByVertex  *bool    `msgpack:"byvertex,omitempty"`
	ByArea    *bool    `msgpack:"byarea,omitempty"`
	Dense     *bool    `msgpack:"dense,omitempty"`
	// Geometry names the column that is to be the feature's geometry.
	Geometry string `msgpack:"geometry,omitempty"`
	// Follow names the column for [Layer.Follow], or is [FollowAll] or [FollowNone].
	Follow string `msgpack:"follow,omitempty"`
	// Unrelated names columns that are no references.
	Unrelated []string `msgpack:"unrelated,omitempty"`
	// Ignore names further columns that stay local.
	Ignore []string `msgpack:"ignore,omitempty"`
	// Append adds columns, and Refer foreign keys.
	Append []Column   `msgpack:"append,omitempty"`
	Refer  []Relation `msgpack:"refer,omitempty"`
	// Alter renames, retypes or drops columns.
	Alter []Altered `msgpack:"alter,omitempty"`
	Style *Style    `msgpack:"style,omitempty"`
	// Attach sets columns' folders of attachments.
	Attach []Folder `msgpack:"attach,omitempty"`
}

// The words that an order has in place of a column to follow.
const (
	FollowAll  = "all"
	FollowNone = "none"
)

// Folder says where files are that a column names. With no Dir they stop travelling.
type Folder struct {
	Column string `msgpack:"column"`
	Dir    string `msgpack:"dir,omitempty"`
}

// Relation is a [Reference] by names, since only central gives a new column its
// place. An empty To means the layer's key.
type Relation struct {
	Columns  []string `msgpack:"columns"`
	Layer    LayerID  `msgpack:"layer"`
	To       []string `msgpack:"to,omitempty"`
	Declared bool     `msgpack:"declared,omitempty"`
	OnDelete Action   `msgpack:"ondelete,omitempty"`
	OnUpdate Action   `msgpack:"onupdate,omitempty"`
	List     bool     `msgpack:"list,omitempty"`
	// Learned says that satchel found the relation, and no person named it.
	Learned bool `msgpack:"learned,omitempty"`
}

// Altered is a column's new definition.
type Altered struct {
	Place  int    `msgpack:"place"`
	Column Column `msgpack:"column"`
	// Tag and Was are the column's tag and its name so far. A restored central may have given its place to another.
	Tag uint32 `msgpack:"tag,omitempty"`
	Was string `msgpack:"was,omitempty"`
}

// Style is a layer's default style in QGIS.
type Style struct {
	Name string `msgpack:"name"`
	QML  string `msgpack:"qml"`
	SLD  string `msgpack:"sld,omitempty"`
}
