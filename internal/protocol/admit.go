package protocol

import (
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// Refusal is the error for a bundle that has a good signature and still cannot be imported. It wraps
// [wire.ErrInvalid].
type Refusal string

func (r Refusal) Error() string { return string(r) }
func (Refusal) Unwrap() error   { return wire.ErrInvalid }

// ClaimError is a refusal that a person can overrule, by trusting the key.
type ClaimError struct {
	Refusal
	peers.Claim
}

// Recipient is the node that imports a bundle: its role, its own key chain, and the keys that it decrypts with.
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

// Admit imports one bundle: it checks the sender, passes over a repeat, and hands the rest to the node's role. It
// says in report what became of the bundle. After an error the caller must roll the transaction back.
func Admit(db *replica.DB, me Recipient, b Verified, report *Report) (err error) {
	// The other bundles must go on. This one is not refused, since the fault may well be here and not in it.
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a fault in satchel; please report it with this stack", "fault", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("satchel itself failed on this bundle (%v); nothing of it was applied, so keep it and try again", cause)
		}
	}()
	peer, standing, err := CheckSender(db, b.Label)
	if err != nil {
		return err
	}
	before, seen := db.Exchanges.Seen(b.Sum)
	// If this bundle waited for a missing parent revision, and the unit has since sent all that it has,
	// then that parent was lost at both ends. The bundle is now judged without it.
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
	shelved := readShelf(in)
	if standing == peers.Superseded {
		// This reads the bundle's revisions, which are not applied in either case.
		late := overtaken(db, peer, in)
		if late {
			report.Outcome = Outdated
			report.Reason = "its sender has changed its key since, and has said all of this again"
			// An earlier import may have refused this bundle, and kept its key as a claim.
			db.Peers.DropClaim(peer.ID)
			return nil
		}
	}
	if standing != peers.Admitted {
		why := Objection(db, standing, b.Label)
		claim := peers.Claim{Keys: b.Label.Keys, Recipient: r.Head.Recipient, Reason: string(why)}
		return ClaimError{Refusal: why, Claim: claim}
	}
	if err := take(db, me, peer, in, report); err != nil {
		return err
	}
	if report.Outcome == Applied {
		// The list of lacking files in an older bundle would ask for files that have come since.
		if b.Label.Serial > peer.Serial || r.Head.Made > peer.Report.Made {
			receipt.Settle(peer.ID, me.Role.Reached(db, r.Head))
			takeShelf(db, peer, shelved)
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
