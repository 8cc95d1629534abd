package peers

import (
	"github.com/satchel-sync/satchel/internal/wire"
)

// Peer is a node that this one exchanges bundles with.
type Peer struct {
	wire.Unit `msgpack:",inline"`
	// Shares are its parts in the layers, as of the revision Scoped. Rescope
	// says that its area has changed since.
	Shares  []*Share `msgpack:"Shares"`
	Scoped  uint64   `msgpack:"Scoped"`
	Rescope bool     `msgpack:"Rescope"`
	// Clear is the last revision at which there were no rows to send it.
	Clear uint64 `msgpack:"Clear"`
	// Chain is the longest that the peer has signed with, or its invite's, and
	// has KeyCount keys. It is kept as text, since parsing checks every signature.
	Chain     []byte `msgpack:"Chain"`
	KeyCount  int    `msgpack:"KeyCount"`
	Recipient string `msgpack:"Recipient"`
	// Invited is the length of the chain in its invite.
	Invited int `msgpack:"Invited"`
	// Reinvited says that it had other keys before. InvitedAt is the revision of its last invite.
	Reinvited bool   `msgpack:"Reinvited"`
	InvitedAt uint64 `msgpack:"InvitedAt"`
	// Expires is when that invite does, or 0.
	Expires int64 `msgpack:"Expires"`
	// Keyed is when, by its own clock, the peer first signed with its present key.
	Keyed int64 `msgpack:"Keyed"`
	// KeyedSerial is the serial of that bundle.
	KeyedSerial uint64 `msgpack:"KeyedSerial,omitempty"`
	// Abandoned is a chain whose keys from number Forsaken on the peer has lost in a restore.
	Abandoned []byte `msgpack:"Abandoned"`
	Forsaken  int    `msgpack:"Forsaken"`
	// Reads is the format of bundles that it reads, or 0 for the first.
	Reads int `msgpack:"Reads,omitempty"`
	// Reinstated says that its revocation came back after a restore, which may have lost a later invite too.
	Reinstated bool `msgpack:"Reinstated,omitempty"`
	// Added is when the peer was made known, in Unix seconds.
	Added int64 `msgpack:"Added"`

	// Report is the head of its bundle that was imported last, and Heard is when.
	Report wire.Head `msgpack:"Report"`
	Heard  int64     `msgpack:"Heard"`
	// Interval is the seconds between its last two bundles.
	Interval int64 `msgpack:"Interval,omitempty"`
	// Imports counts its bundles.
	Imports uint64 `msgpack:"Imports"`
	// Owed says that it waits for an answer, whether or not there is news.
	Owed bool `msgpack:"Owed"`
	// Doubt says that central was restored, and has not heard from it since.
	Doubt bool `msgpack:"Doubt"`
	// Proof is the last state in which its rows were shown to be central's; Proven, that this is the one it last reported.
	Proof  Proof `msgpack:"Proof"`
	Proven bool  `msgpack:"Proven"`
	// Gap says that its last bundle built on a revision that central lacks.
	Gap bool `msgpack:"Gap"`
	// Tip is the unit's revision that was judged last. Left is the tip of the
	// line that it last forked from, with a revision made at Forked.
	Tip    wire.RevisionID `msgpack:"Tip"`
	Left   wire.RevisionID `msgpack:"Left"`
	Forked int64           `msgpack:"Forked"`
	// LineFrom is central's first revision to judge the present line.
	LineFrom uint64 `msgpack:"LineFrom,omitempty"`
	// TipMade and LeftMade are when those two were made.
	TipMade  int64 `msgpack:"TipMade"`
	LeftMade int64 `msgpack:"LeftMade"`
	// Warning is something about the peer that a person should know, since Warned.
	Warning string `msgpack:"Warning"`
	Warned  int64  `msgpack:"Warned"`
	// Aside says that the warning is of a bundle that was set aside, and ends with the next that is taken.
	Aside bool `msgpack:"Aside"`
	// Failure is why a server's last job for it failed.
	Failure string `msgpack:"Failure"`

	// Serial is that of the bundle that Report came in.
	Serial uint64 `msgpack:"Serial"`

	// Sent describes the last bundle of rows that was put in a box for it.
	Sent Written `msgpack:"Sent"`
	// Recent lists the last bundles of rows that were made for it.
	Recent []Recent `msgpack:"Recent"`
	// Told is a hash of the last list of lacking files that it was sent.
	Told uint64 `msgpack:"Told"`
}

// setKeys replaces the peer's public keys.
func (p *Peer) setKeys(keys wire.Chain, recipient string) {
	p.Chain, _ = keys.MarshalText()
	p.KeyCount, p.Recipient, p.Admin = keys.Len(), recipient, keys.Admin()
}

// ReadsFormat2 reports whether a peer has said, or its invite ensures, that it reads bundles of format 2.
func (p *Peer) ReadsFormat2() bool { return p.Reads >= 2 }
