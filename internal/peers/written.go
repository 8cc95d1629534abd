package peers

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Written is a bundle that this node made.
type Written struct {
	To     wire.NodeID `msgpack:"To"`
	Sum    [32]byte    `msgpack:"Sum"`
	Made   int64       `msgpack:"Made"`
	Serial uint64      `msgpack:"Serial"`
	// Aged is the node's age at the time.
	Aged int64 `msgpack:"Aged,omitempty"`
	// Head is this node's revision at the time. Once the peer has that, a
	// bundle that Carried revisions or rows is spent.
	Head    wire.Position `msgpack:"Head"`
	Carried bool          `msgpack:"Carried"`
	// Housekeeping is a hash of what it reported; Content, of all that it held.
	Housekeeping uint64 `msgpack:"Housekeeping"`
	Content      uint64 `msgpack:"Content"`
	// Basis is the peer's at the time.
	Basis uint64 `msgpack:"Basis"`
	// After is the serial of the waiting answer that it builds on, or 0.
	After uint64 `msgpack:"After"`
	// LeftOut is the last of the unit's revisions whose effect an answer leaves out.
	LeftOut wire.RevisionID `msgpack:"LeftOut"`
	// Lacks is a hash of its list of lacking files, or 0 if it had none.
	Lacks uint64 `msgpack:"Lacks"`
	// Files lists what a bundle of files holds.
	Files []wire.Sum `msgpack:"Files"`

	Revisions int   `msgpack:"Revisions"`
	Conflicts int   `msgpack:"Conflicts"`
	Rows      int64 `msgpack:"Rows"`
}

// Wrote returns what this node remembers of making a bundle file, or nil. A
// file that it made before it was restored may hold edits that exist nowhere else.
func (ex *Exchanges) Wrote(name string) *Written {
	return state.Decode[Written](ex.state, ex.state.Get(state.KeyWritten+name))
}

// MarkWritten records that this node made a bundle file.
func (ex *Exchanges) MarkWritten(name string, w *Written) {
	w.Aged = ex.Meta.Age
	ex.state.Put(state.KeyWritten+name, state.Encode(ex.state, w))
}

// Basis is a hash of what a bundle for p takes for granted of it.
func (ex *Exchanges) Basis(p *Peer) uint64 {
	if !ex.IsCentral() {
		return xxhash.Sum64String(fmt.Sprint(ex.Meta.KeyCount, p.InvitedAt, ex.Meta.Acked))
	}
	var wants []wire.LayerID
	for _, r := range p.Report.Layers {
		if r.Want {
			wants = append(wants, r.ID)
		}
	}
	// A new error may be the unit's refusal of the very bundle that waits.
	return xxhash.Sum64String(fmt.Sprint(ex.Meta.KeyCount, p.InvitedAt, p.Report.Position, p.Gap, wants, p.Report.Error))
}

// FileBasis is Basis for a bundle of files, which builds on no position.
func (ex *Exchanges) FileBasis(p *Peer) uint64 {
	return xxhash.Sum64String(fmt.Sprint(ex.Meta.KeyCount, p.InvitedAt, p.Report.Error))
}

// Stands reports whether p can still use a bundle, as far as this node knows.
func (ex *Exchanges) Stands(w *Written, p *Peer) bool {
	if w != nil && w.Files != nil {
		return w.To == p.ID && w.Basis == ex.FileBasis(p) && !ex.Spent(w)
	}
	if w == nil || w.To != p.ID || w.Basis != ex.Basis(p) || ex.IsCentral() && !ex.Log.Has(w.Head) {
		return false
	}
	_, held := ex.Judged(p, w.LeftOut)
	return held || w.LeftOut == wire.RevisionID{}
}

// Spent reports whether the peer is known to have all that a bundle holds.
func (ex *Exchanges) Spent(w *Written) bool {
	if w.Files != nil {
		return len(ex.queue.StillQueued(w.To, w.Files)) == 0
	}
	if !ex.IsCentral() {
		return w.Carried && ex.Meta.Acked >= w.Head.Seq
	}
	at := ex.peers.Get(w.To).Report.Position
	return w.Carried && at.Seq >= w.Head.Seq && ex.Log.Has(at)
}

// Recent is a bundle that a relay may still hold.
type Recent struct {
	Tag   wire.Tag `msgpack:"Tag"`
	After uint64   `msgpack:"After"`
}

// Replaces returns the bundles that w leaves no use for. One that builds on a
// waiting answer is no good without that, so it replaces only its like.
func (p *Peer) Replaces(w *Written) (tags []wire.Tag) {
	// Once the peer has moved on, relays have passed on the earlier ones, and naming them all would waste bytes.
	if n := len(p.Recent); n > 1 && w.Basis != p.Sent.Basis {
		p.Recent = p.Recent[n-1:]
	}
	for _, r := range p.Recent {
		if w.After == 0 || r.After == w.After {
			tags = append(tags, r.Tag)
		}
	}
	return tags
}

// Remember adds a bundle to the recent ones.
func (p *Peer) Remember(w *Written) {
	p.Recent = append(p.Recent[max(0, len(p.Recent)+1-wire.MaxReplaces):], Recent{Tag: wire.Tag(w.Sum[:]), After: w.After})
}
