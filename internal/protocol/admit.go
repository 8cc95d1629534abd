package protocol

import (
	"cmp"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Refusal is why a bundle with a good signature is not taken all the same.
type Refusal string

func (r Refusal) Error() string { return string(r) }
func (Refusal) Unwrap() error   { return wire.ErrInvalid }

// ClaimError is a refusal that a person can overrule, by trusting the key.
type ClaimError struct {
	Refusal
	peers.Claim
}

// Recipient is the node that takes a bundle.
type Recipient struct {
	Role       Role
	Keys       wire.Chain
	Decrypters []age.Identity
}

// Verified is a bundle whose signature has been checked.
type Verified struct {
	Content io.Reader
	Label   wire.Label
	// Sum is the SHA-256 of the file.
	Sum [32]byte
}

// Admit takes one bundle, and says in report what became of it. After an error the transaction must be undone.
func Admit(db *replica.DB, me Recipient, b Verified, report *Report) (err error) {
	// A unit may be faulty in ways that no check foresees, and the other bundles must go on.
	defer func() {
		if cause := recover(); cause != nil {
			err = Refusal(fmt.Sprintf("%s: %v", crashed, cause))
		}
	}()
	peer, standing, err := CheckSender(db, b.Label)
	if err != nil {
		return err
	}
	before, seen := db.Exchanges.Seen(b.Sum)
	// The unit has since sent all that it has, so a parent that is still missing was lost at both ends.
	orphaned := before.Gap && peer != nil && !peer.Gap && peer.Serial > b.Label.Serial && !db.Log.Lost(peer.Report.Position)
	if seen && peer != nil && !orphaned {
		report.Outcome = Repeat
		// The sender would not repeat itself if it had the answer.
		if before.Asked {
			peer.Owe()
		}
		peer.HeardFrom()
		return nil
	}
	r, err := wire.NewReader(b.Content, me.Decrypters)
	if err != nil {
		return err
	}
	defer r.Close()
	if _, err := age.ParseX25519Recipient(r.Head.Recipient); err != nil {
		return Refusal("it announces a key that is not an age key")
	}
	in := &Stream{Reader: r, Orphaned: orphaned}
	receipt := db.Queue.NewReceipt()
	Each(in, receipt.Add)
	switch {
	case standing == peers.Superseded && overtaken(db, peer, in):
		report.Outcome, report.Reason = Outdated, "its sender has changed its key since, and has said all of this again"
		// It may have been refused while it was ahead of the bundle that says it again.
		db.Peers.DropClaim(peer.ID)
		return nil
	case standing != peers.Admitted:
		why := Objection(db, standing, b.Label)
		return ClaimError{Refusal: why, Claim: peers.Claim{Keys: b.Label.Keys, Recipient: r.Head.Recipient, Reason: string(why)}}
	}
	if err := take(db, me, peer, in, report); err != nil {
		return err
	}
	if report.Outcome == Applied {
		// An older bundle's list would ask for files that have come since.
		if b.Label.Serial > peer.Serial || r.Head.Made > peer.Report.Made {
			receipt.Settle(peer.ID, me.Role.Reached(db, r.Head))
		}
		peer.Applied(r.Head, b.Label.Serial, db.Now)
		db.Exchanges.MarkSeen(b.Sum, peers.Sighting{Asked: report.asked, Gap: peer.Gap && !orphaned})
	}
	peer.HeardFrom()
	return nil
}

// take hands a bundle from a trusted peer to the node's role.
func take(db *replica.DB, me Recipient, peer *peers.Peer, in *Stream, report *Report) (err error) {
	if in.Label.Keys.Len() > peer.KeyCount && !db.Peers.Abandoned(peer, in.Label.Keys) {
		peer.Rotated(in.Label, in.Head)
	}
	if err := me.Role.TakeHead(db, peer, in, me.Keys); err != nil {
		return err
	}
	peer.SaysItReads(in.Head.Reads, in.Label.Serial)
	in.watch = func(s wire.Section) { db.Queue.Receiving(peer.ID, s) }
	report.asked, err = me.Role.Take(db, peer, in, report)
	if report.asked {
		peer.Owe()
	}
	return err
}

// CheckSender refuses a bundle that is not for this node, or whose sender cannot even make a claim.
func CheckSender(db *replica.DB, label wire.Label) (*peers.Peer, peers.Standing, error) {
	peer, standing := db.Peers.Standing(label.Keys)
	if label.Keys.Network() != db.Meta.Network || label.To != db.Meta.Node {
		return nil, standing, Refusal(fmt.Sprintf("it is for another node that is also called %s", label.To.Name))
	} else if standing != peers.Admitted && !standing.Claims() {
		return nil, standing, Objection(db, standing, label)
	}
	return peer, standing, nil
}

const crashed = "satchel failed on its contents, which is a fault to report"

// clockSlack is how far apart, in seconds, two clocks can be that are both about right.
const clockSlack = 24 * 60 * 60

// overtaken reports whether a bundle under an older key was on the road when its
// sender rotated. Nothing of it is applied either way, so a clock may have a say. The serial has one
// too, or a date that was far ahead would have a restored sender's bundles passed over for good.
func overtaken(db *replica.DB, peer *peers.Peer, in *Stream) bool {
	late := in.Head.Made <= peer.Keyed && in.Label.Serial <= cmp.Or(peer.KeyedSerial, peer.Serial)
	// A rotation that is dated in the future says nothing of a bundle that is dated today.
	if now := db.Now.Unix(); peer.Keyed > now+clockSlack && max(in.Head.Made-now, now-in.Head.Made) < clockSlack {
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

func Objection(db *replica.DB, standing peers.Standing, label wire.Label) Refusal {
	var text string
	switch standing {
	case peers.Unknown:
		text = "its sender, %s, is not known here; if an admin unit added it, import that unit's bundle first; if central was restored, run `satchel key trust %[1]s`"
	case peers.Revoked:
		text = "its sender, %s, is revoked"
	case peers.Replaced:
		text = "it is from a machine that %s had before it was reinvited"
	case peers.Uninvited:
		text = "it is signed with the key in the invite of %s, which no unit uses"
	case peers.Expired:
		text = "the invite of %s expired long before this, its first bundle, came; if it is truly that unit's, run `satchel key trust %[1]s`"
	case peers.Superseded:
		text = "it is signed with a key that %s has rotated away; if that node was restored from a backup, run `satchel key restore` there, " +
			"or `satchel key trust %[1]s` here; if not, someone else has the old key"
	default:
		text = "it is signed with a key that %s is not known to use; if it was restored from a backup, run `satchel key trust %[1]s`"
		if db.IsCentral() {
			text = "its invite was used a second time, and only the first machine to answer is this unit; give the other an invite of its own " +
				"with `satchel unit add`, or run `satchel key trust %s` to make this one the unit"
		}
	}
	return Refusal(fmt.Sprintf(text, label.Keys.Owner().Name))
}
