package peers

import "github.com/satchel-sync/satchel/internal/state"

// Sighting is what is remembered of a bundle that was imported, so that a repeat of it can be treated rightly.
type Sighting struct {
	// Asked says that the bundle asked for an answer.
	Asked bool
	// Gap says that it held revisions that had to wait for a parent.
	Gap bool
}

// seenBundle is the stored form of a sighting. The bundle's sum is in the key.
type seenBundle struct {
	Sighting
	// aged is the node's age at the import.
	aged int64
}

func (b seenBundle) encode() string {
	return state.Tuple{Nums: []uint64{uint64(b.aged), state.Flag(b.Asked), state.Flag(b.Gap)}}.Encode()
}

func decodeSeenBundle(s *state.State, value string) seenBundle {
	t := s.Tuple(value, 3, 0)
	return seenBundle{aged: int64(t.Nums[0]), Sighting: Sighting{Asked: t.Nums[1] != 0, Gap: t.Nums[2] != 0}}
}

// Seen reports whether a bundle was imported before.
func (ex *Exchanges) Seen(sum [32]byte) (_ Sighting, seen bool) {
	value := ex.state.Get(state.KeySeen + string(sum[:]))
	return decodeSeenBundle(ex.state, value).Sighting, value != ""
}

// MarkSeen records that a bundle is imported.
func (ex *Exchanges) MarkSeen(sum [32]byte, s Sighting) {
	ex.state.Put(state.KeySeen+string(sum[:]), seenBundle{Sighting: s, aged: ex.Meta.Age}.encode())
}
