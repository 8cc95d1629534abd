package site

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/internal/ledger"
)

// WriteBundle writes a bundle of rows for peer, whose sections body gives.
func (s *Site) WriteBundle(file io.Writer, l *ledger.Ledger, peer *ledger.Peer, head bundle.Head, replaces []bundle.Tag, body func(write func(bundle.Section))) error {
	return s.write(file, peer, bundle.Label{Serial: l.Meta.Serial, Replaces: replaces}, head, func(w *bundle.Writer) error {
		body(func(section bundle.Section) {
			if l.Err() == nil {
				l.Fail(w.Write(section))
			}
		})
		return l.Err()
	})
}

// WriteFiles writes a bundle of files. It needs no transaction.
func (s *Site) WriteFiles(file io.Writer, peer *ledger.Peer, serial uint64, head bundle.Head, body func(*bundle.Writer) error) error {
	return s.write(file, peer, bundle.Label{Serial: serial, Files: true}, head, body)
}

func (s *Site) write(file io.Writer, peer *ledger.Peer, label bundle.Label, head bundle.Head, body func(*bundle.Writer) error) error {
	recipient, err := age.ParseX25519Recipient(peer.Recipient)
	if err != nil {
		return fmt.Errorf("the key of %s: %w", peer.Name, err)
	}
	keys, buffered := s.Keys(), bufio.NewWriterSize(file, 1<<16)
	label.Keys, label.To = keys.Chain, peer.Peer
	w, err := bundle.NewWriter(buffered, label, keys.Signer, recipient, head)
	if err != nil {
		return err
	}
	defer w.Abandon()
	if err := body(w); err != nil {
		return err
	}
	return errors.Join(w.Close(), buffered.Flush())
}
