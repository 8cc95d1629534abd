package peers

import (
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Written is what this node remembers of a bundle that it made. It tells whether a bundle that waits in a box is still
// of use, and whether a new one would say any more.
type Written struct {
	// To is the peer that the bundle is for.
	To wire.NodeID `msgpack:"To"`
	// Sum is the hash of the bundle's file.
	Sum [32]byte `msgpack:"Sum"`
	// Made is when it was made, in Unix seconds.
	Made int64 `msgpack:"Made"`
	// Serial is its number among all the bundles that this node has made.
	Serial uint64 `msgpack:"Serial"`
	// Aged is the node's age at the time. Retention counts from there.
	Aged int64 `msgpack:"Aged,omitempty"`
	// Head is this node's last revision at the time.
	Head wire.Position `msgpack:"Head"`
	// Carried says that it held revisions or rows. Such a bundle is spent once the peer has Head.
	Carried bool `msgpack:"Carried"`
	// Housekeeping is a hash of what it reported that the peer wants to hear even if no row has changed, such as new
	// keys.
	Housekeeping uint64 `msgpack:"Housekeeping"`
	// Content is a hash of all that it held. A new bundle with the same one would add nothing.
	Content uint64 `msgpack:"Content"`
	// Basis is the value of [Exchanges.Basis], or for files of [Exchanges.FileBasis], at the time. Once that changes,
	// the peer may be unable to use the bundle.
	Basis uint64 `msgpack:"Basis"`
	// After is the serial of the waiting answer that this one builds on, or 0.
	After uint64 `msgpack:"After"`
	// LeftOut is the last of the unit's revisions whose effect an answer leaves out. The unit can use the answer only
	// while it has that revision.
	LeftOut wire.RevisionID `msgpack:"LeftOut"`
	// Lacks is a hash of its list of the files that this node lacks, or 0 if it had no list.
	Lacks uint64 `msgpack:"Lacks"`
	// Replies names the queries that an answer, or one that it builds on, replies to.
	Replies []string `msgpack:"Replies,omitempty"`
	// Files lists the contents of a bundle of files. It is nil for a bundle of rows.
	Files []wire.Sum `msgpack:"Files"`
	// Published counts the published files that it has pieces of. Files then lists those pieces, and Bases those that
	// its patches build on.
	Published int        `msgpack:"Published,omitempty"`
	Bases     []wire.Sum `msgpack:"Bases,omitempty"`

	// Revisions counts a unit's revisions in it, or central's verdicts on them, for people to read.
	Revisions int `msgpack:"Revisions"`
	// Conflicts counts its conflict records, for people to read.
	Conflicts int `msgpack:"Conflicts"`
	// Rows counts its rows, for people to read.
	Rows int64 `msgpack:"Rows"`
}

// WrittenAs returns what this node remembers of making a bundle file, or nil. A
// file that it made before it was restored may hold edits that exist nowhere else.
func (ex *Exchanges) WrittenAs(name string) *Written {
	return state.Decode[Written](ex.state, ex.state.Get(state.KeyWritten+name))
}

// MarkWritten records that this node made a bundle file.
func (ex *Exchanges) MarkWritten(name string, w *Written) {
	w.Aged = ex.Meta.Age
	ex.state.Put(state.KeyWritten+name, state.Encode(ex.state, w))
}

// Basis returns a hash of what a bundle for p takes for granted, such as its keys and its position. A bundle that was
// made on another basis may be of no use to it.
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

// StillUsable reports whether p can still use a bundle, as far as this node knows.
func (ex *Exchanges) StillUsable(w *Written, p *Peer) bool {
	if w == nil || w.To != p.ID {
		return false
	}
	if w.Files != nil {
		return w.Basis == ex.FileBasis(p) && !ex.Spent(w)
	}
	if w.Basis != ex.Basis(p) || ex.IsCentral() && !ex.Log.Has(w.Head) {
		return false
	}
	_, inLastBundle := ex.Judged(p, w.LeftOut)
	return inLastBundle || w.LeftOut == wire.RevisionID{}
}

// Spent reports whether the peer is known to have all that a bundle holds.
func (ex *Exchanges) Spent(w *Written) bool {
	if w.Published > 0 {
		return !ex.peers.shelf.Wants(w.To, w.Files, w.Bases)
	}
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
	// Tag is the start of the bundle's sum, by which a relay knows it.
	Tag wire.Tag `msgpack:"Tag"`
	// After is the bundle's [Written.After].
	After uint64 `msgpack:"After"`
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
	excess := max(0, len(p.Recent)+1-wire.MaxReplaces)
	p.Recent = append(p.Recent[excess:], Recent{Tag: wire.Tag(w.Sum[:]), After: w.After})
}
