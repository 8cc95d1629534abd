package importer

import (
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/site"
)

// refusal is why a bundle with a good signature is not taken all the same.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return bundle.ErrInvalid }

var errSecondJoin = errors.New("its invite was used a second time, and only the first machine to answer is this unit; " +
	"give the other an invite of its own with `satchel unit add`")

// apply takes one verified bundle.
func apply(l *ledger.Ledger, keys *site.Keys, file io.Reader, label bundle.Label, sum [32]byte, result *Result) error {
	peer, err := admit(l, label)
	if err != nil {
		return err
	}
	if peer.Aside {
		peer.Aside, peer.Warning = false, ""
	}
	if seen, asked := l.Seen(sum); seen {
		// The sender would not repeat itself if it had the answer.
		result.Outcome, peer.Owed = Repeat, peer.Owed || asked
		l.PutPeer(peer)
		return nil
	}
	r, err := bundle.NewReader(file, keys.Decrypters())
	if err != nil {
		return err
	}
	defer r.Close()
	if err := learnKeys(peer, r); err != nil {
		return err
	}
	in := &stream{Reader: r}
	var asked bool
	if l.IsCentral() {
		asked, err = takeRevisions(l, peer, in, result)
	} else {
		asked, err = takeAnswer(l, peer, in, result)
	}
	if err != nil {
		return err
	}
	if peer.Owed = peer.Owed || asked; result.Outcome == Applied {
		peer.Report, peer.Serial, peer.Heard = r.Head, label.Serial, l.Now.Unix()
		l.MarkSeen(sum, asked)
	}
	l.PutPeer(peer)
	return nil
}

// admit finds the sender among the node's peers.
func admit(l *ledger.Ledger, label bundle.Label) (*ledger.Peer, error) {
	sender := label.Keys.Owner().Name
	switch peer, standing := l.Standing(label.Keys); {
	case label.Keys.Network() != l.Meta.Network || label.To != l.Meta.Node:
		return nil, refusal(fmt.Sprintf("it is for another node that is also called %s", label.To.Name))
	case standing == ledger.Admitted:
		return peer, nil
	case standing == ledger.Unknown:
		return nil, refusal(fmt.Sprintf("its sender, %s, is not known here; if an admin unit added it, import that unit's bundle first", sender))
	case standing == ledger.Revoked:
		return nil, refusal(fmt.Sprintf("its sender, %s, is revoked", sender))
	case standing == ledger.Replaced:
		return nil, refusal(fmt.Sprintf("it is from a machine that %s had before it was reinvited", sender))
	case standing == ledger.Uninvited:
		return nil, refusal("it is signed with an invite's key, which no unit uses")
	case l.IsCentral():
		return nil, errSecondJoin
	}
	return nil, refusal("it is signed with a key that central does not use")
}

// learnKeys takes the keys that a peer announces.
func learnKeys(peer *ledger.Peer, r *bundle.Reader) error {
	if r.Label.Keys.Len() <= peer.KeyCount || r.Head.Recipient == "" {
		return nil
	}
	if _, err := age.ParseX25519Recipient(r.Head.Recipient); err != nil {
		return refusal("it announces a key that is not an age key")
	}
	peer.SetKeys(r.Label.Keys, r.Head.Recipient)
	return nil
}
