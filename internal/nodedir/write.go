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

// WriteBundle writes a bundle of rows for peer, whose sections body gives.
func (s *Dir) WriteBundle(file io.Writer, db *replica.DB, peer *peers.Peer, head wire.Head, replaces []wire.Tag, body func(write func(wire.Section))) error {
	return s.write(file, peer, wire.Label{Serial: db.Meta.Serial, Replaces: replaces}, head, func(w *wire.Writer) error {
		body(func(section wire.Section) {
			if db.Err() == nil {
				db.Fail(w.Write(section))
			}
		})
		return db.Err()
	})
}

// WriteFiles writes a bundle of files. It needs no transaction.
func (s *Dir) WriteFiles(file io.Writer, peer *peers.Peer, serial uint64, head wire.Head, body func(*wire.Writer) error) error {
	return s.write(file, peer, wire.Label{Serial: serial, Files: true}, head, body)
}

func (s *Dir) write(file io.Writer, peer *peers.Peer, label wire.Label, head wire.Head, body func(*wire.Writer) error) error {
	recipient, err := age.ParseX25519Recipient(peer.Recipient)
	if err != nil {
		return fmt.Errorf("the key of %s: %w", peer.Name, err)
	}
	keys, buffered := s.Keys(), bufio.NewWriterSize(file, 1<<16)
	label.Keys, label.To = keys.Chain, peer.Peer
	w, err := wire.NewWriter(buffered, label, keys.Signer, recipient, head)
	if err != nil {
		return err
	}
	defer w.Abandon()
	if err := body(w); err != nil {
		return err
	}
	return errors.Join(w.Close(), buffered.Flush())
}
