package wire

// RevisionID names a revision. Numbers alone would not do: a node restored from
// a backup uses its numbers a second time.
type RevisionID [16]byte

// Position is a revision of one node. The zero Position is before the first.
type Position struct {
	Seq uint64     `msgpack:"n"`
	ID  RevisionID `msgpack:"id"`
}

// Revision opens one of a unit's revisions. Its blocks follow, and the
// conflicts that it resolves or completes.
type Revision struct {
	Position `msgpack:",inline"`
	Parent   RevisionID `msgpack:"parent"`
	// On is the central revision that the unit had when it made this one.
	On   Position `msgpack:"on"`
	Made int64    `msgpack:"made"`
	// Login is the user who ran satchel, and Remark what that person said of the revision.
	Login  string `msgpack:"login,omitempty"`
	Remark string `msgpack:"remark,omitempty"`
	// Order is an admin unit's change to the set-up.
	Order *Order `msgpack:"order,omitempty"`
	// Parked marks edits of which none is to go in; each is a conflict. Why is the
	// code of its [Cause], and is empty for rows that a unit had before it joined.
	Parked bool   `msgpack:"parked,omitempty"`
	Why    string `msgpack:"why,omitempty"`
	// Explained says that [Meanings] follow for every plain number that meant a row with a birth id.
	Explained bool `msgpack:"explained,omitempty"`
	// Behind lists the layers in which the unit had passed over some of central's changes.
	Behind []Lag `msgpack:"behind,omitempty"`
	// Notes says which of the editors' saves the revision took, so that central
	// knows them if a copy of the database sends them again.
	Notes []Notes `msgpack:"notes,omitempty"`
}

// MaxRemark and MaxLogin are the most bytes that a node keeps of a revision's remark, and of a login or a role.
const MaxRemark, MaxLogin = 2000, 200

// Lag says that a unit has a layer only as of central's revision On.
type Lag struct {
	Layer LayerID `msgpack:"layer"`
	On    uint64  `msgpack:"on"`
}

// MaxRuns is the most runs of saves that [Notes] have. The last takes in all later saves, however far apart.
const MaxRuns = 4096

// Notes are the saves that a revision took in one layer.
type Notes struct {
	Layer LayerID `msgpack:"l"`
	// Runs holds two numbers for each run of saves: the milliseconds from the
	// end of the run before, or from 1970, to its start, and its length.
	Runs []int64 `msgpack:"r"`
	// Edits holds three numbers for each stretch of the layer's edits: how many
	// there are, and the first and the last run that touched their rows, counted
	// from 1. An edit that no save explains has 0 for both.
	Edits []int64 `msgpack:"e"`
	// Roles has, for each run, the database role that saved it. It is empty for a GeoPackage.
	Roles []string `msgpack:"u,omitempty"`
	// Whole says that the edits are all that these saves have left changed.
	Whole bool `msgpack:"w,omitempty"`
}

// Moves follows a [Revision]. It lists rows that, before that revision was made,
// had to give up one provisional number for another.
type Moves struct {
	Layer  LayerID `msgpack:"layer"`
	Births Row     `msgpack:"births"`
	From   []int64 `msgpack:"from"`
	To     []int64 `msgpack:"to"`
}

// Meanings follows the [Moves] of a revision that was made with numbers which a restored
// central may have forgotten. It lists the rows that had, at the unit, numbers that its edits hold.
type Meanings struct {
	Layer   LayerID `msgpack:"layer"`
	Numbers []int64 `msgpack:"numbers"`
	Births  Row     `msgpack:"births"`
}

// Replaced comes before the edits of a revision that has a confirmed mend. It names, by their hashes, the edges that imports
// had given to polygons or taken from them, and that the edits change although their author may not have seen that.
type Replaced struct {
	Layer LayerID  `msgpack:"layer"`
	Edges []uint64 `msgpack:"edges"`
}
