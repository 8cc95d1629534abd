package protocol

import (
	"cmp"
	"fmt"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// CheckSender returns a bundle's sender and its standing. It refuses a bundle that is for another node, or whose key
// not even a person could choose to trust. The caller must still check for [peers.Admitted]; the peer is nil if it is
// unknown.
func CheckSender(db *replica.DB, label wire.Label) (*peers.Peer, peers.Standing, error) {
	peer, standing := db.Peers.Standing(label.Keys)
	if label.Keys.Network() != db.Meta.Network || label.To != db.Meta.Node {
		return nil, standing, Refusal(fmt.Sprintf("it is for another node that is also called %s", label.To.Name))
	}
	if standing != peers.Admitted && !standing.Claims() {
		return nil, standing, Objection(db, standing, label)
	}
	return peer, standing, nil
}

// Objection returns the refusal for a sender whose standing is not [peers.Admitted], with what a person can do about
// it.
func Objection(db *replica.DB, standing peers.Standing, label wire.Label) Refusal {
	var text string
	switch standing {
	case peers.Unknown:
		text = "its sender, %s, is not known here; if an admin unit added it, import that unit's bundle first; " +
			"if central was restored, run `satchel key trust %[1]s`"
	case peers.Revoked:
		text = "its sender, %s, is revoked"
	case peers.Replaced:
		text = "it is from a machine that %s had before it was reinvited"
	case peers.Uninvited:
		text = "it is signed with the key in the invite of %s, which no unit uses"
	case peers.Expired:
		text = "the invite of %s expired long before this, its first bundle, came; " +
			"if it is truly that unit's, run `satchel key trust %[1]s`"
	case peers.Superseded:
		text = "it is signed with a key that %s has rotated away; " +
			"if that node was restored from a backup, run `satchel key restore` there, or `satchel key trust %[1]s` here; " +
			"if not, someone else has the old key"
	default:
		text = "it is signed with a key that %s is not known to use; " +
			"if it was restored from a backup, run `satchel key trust %[1]s`"
		if db.IsCentral() {
			text = "its invite was used a second time, and only the first machine to answer is this unit; " +
				"give the other an invite of its own with `satchel unit add`, " +
				"or run `satchel key trust %s` to make this one the unit"
		}
	}
	return Refusal(fmt.Sprintf(text, label.Keys.Owner().Name))
}

// clockSlack is how far apart, in seconds, two clocks can be that are both about right.
const clockSlack = 24 * 60 * 60

// overtaken reports whether a bundle under an older key was merely in transit when its sender rotated, and holds no
// revision that would be lost. It reads the bundle's revisions from in.
//
// Dates may have a say here, since the bundle is not applied either way: the answer only chooses between outdated and
// refused. The serial is compared too, or a rotation that was dated far ahead would have a restored sender's bundles
// passed over for good.
func overtaken(db *replica.DB, peer *peers.Peer, in *Stream) bool {
	late := in.Head.Made <= peer.KeyFirstUsed && in.Label.Serial <= cmp.Or(peer.KeyFirstSerial, peer.Serial)
	// A rotation that is dated in the future says nothing of a bundle that is dated today.
	now := db.Now.Unix()
	rotatedInFuture := peer.KeyFirstUsed > now+clockSlack
	madeToday := max(in.Head.Made-now, now-in.Head.Made) < clockSlack
	if rotatedInFuture && madeToday {
		late = false
	}
	// What a restored central has lost comes again, once the unit has its restart.
	again := peer.Gap || db.IsCentral() && db.Log.Lost(peer.Report.Position)
	Each(in, func(r *wire.Revision) error {
		judged, _ := db.Exchanges.Judged(peer, r.ID)
		late = late && (judged || again)
		return in.SkipRevision()
	})
	return late
}
