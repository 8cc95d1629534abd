package wire

// Op is what a change does to its row.
type Op uint8

// The operations. The numbers are part of the format.
const (
	Insert Op = iota + 1
	Update
	Delete
	// Remove, from central, says that a row lives on outside the unit's part.
	Remove
)

// Change is an edit of a unit's, or the present state of a row at central.
type Change struct {
	Op Op
	// New holds the key and, for an insert, every column; for an update, the
	// changed ones.
	New Row
	// Old holds, in a unit's update, what the changed columns held before.
	Old Row
	// Base is the hash of the row as it was, without stamps: in a unit's delete,
	// and its update of a layer merged by feature. Otherwise 0.
	Base uint64
}

// Block is a bounded run of changes to one layer.
type Block struct {
	Layer   LayerID
	Changes []Change
}
