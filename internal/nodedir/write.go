package nodedir

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/replica"
	"github.com/satchel-sync/satchel/internal/wire"
)

// RowBundle is what goes into a bundle of rows.
type RowBundle struct {
	To   *peers.Peer
	Head wire.Head
	// Replaces names the earlier bundles that this one supersedes.
	Replaces []wire.Tag
	// Thorough is as in [wire.Packing].
	Thorough bool
	// Sections calls write with each section in turn.
	Sections func(write func(wire.Section))
}

// WriteBundle writes a bundle of rows, under the database's present serial number.
func (d *Dir) WriteBundle(file io.Writer, db *replica.DB, b RowBundle) error {
	label := wire.Label{Serial: db.Meta.Serial, Replaces: b.Replaces}
	return d.write(file, b.To, label, b.Head, wire.Packing{Linked: b.To.ReadsFormat2(), Thorough: b.Thorough}, func(w *wire.Writer) error {
		b.Sections(func(section wire.Section) {
			if db.Err() == nil {
				db.Fail(w.Write(section))
			}
		})
		return db.Err()
	})
}

// WriteFiles writes a bundle of files. It needs no transaction.
func (d *Dir) WriteFiles(file io.Writer, peer *peers.Peer, serial uint64, head wire.Head, body func(*wire.Writer) error) error {
	return d.write(file, peer, wire.Label{Serial: serial, Files: true}, head, wire.Packing{}, body)
}

func (d *Dir) write(
	file io.Writer, peer *peers.Peer, label wire.Label, head wire.Head, packing wire.Packing, body func(*wire.Writer) error,
) error {
	recipient, err := age.ParseX25519Recipient(peer.Recipient)
	if err != nil {
		return fmt.Errorf("the key of %s: %w", peer.Name, err)
	}
	keys := d.Keys()
	buffered := bufio.NewWriterSize(file, 1<<16)
	label.Keys = keys.Chain
	label.To = peer.Peer
	w, err := wire.NewWriter(buffered, label, keys.Signer, recipient, head, packing)
	if err != nil {
		return err
	}
	defer w.Abandon()
	if err := body(w); err != nil {
		return err
	}
	return errors.Join(w.Close(), buffered.Flush())
}
