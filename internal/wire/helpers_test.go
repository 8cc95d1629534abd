package wire

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"
	"testing"

	"filippo.io/age"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func signer(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func public(k ed25519.PrivateKey) ed25519.PublicKey { return k.Public().(ed25519.PublicKey) }

var (
	centralKey = signer(1)
	northKey   = signer(2)
	southKey   = signer(3)

	central = Peer{Name: CentralName}
	north   = Peer{ID: 0xab, Name: "north"}
	south   = Peer{ID: 0xcd, Name: "south"}

	centralChain = NewChain(public(centralKey))
	northChain   = must(centralChain.Extend(centralKey, north, public(northKey)))
	southChain   = must(centralChain.Extend(centralKey, south, public(southKey)))

	identity  = must(age.GenerateX25519Identity())
	fromNorth = Label{Keys: northChain, To: central, Serial: 7}
)

// build returns a bundle from north that is well signed, whatever fill writes.
func build(t testing.TB, head Head, fill func(*Writer) error) []byte {
	t.Helper()
	var file bytes.Buffer
	w := must(NewWriter(&file, fromNorth, northKey, identity.Recipient(), head, Packing{Linked: true}))
	if err := errors.Join(fill(w), w.Close()); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func write(t testing.TB, sections ...Section) []byte {
	t.Helper()
	return build(t, Head{}, writing(sections...))
}

// writing returns a fill for [build] that writes the sections.
func writing(sections ...Section) func(*Writer) error {
	return func(w *Writer) (err error) {
		for _, s := range sections {
			err = errors.Join(err, w.Write(s))
		}
		return err
	}
}

// raw writes a section as it is given, past every check of the writer's.
func raw(w *Writer, tag uint64, body []byte) error {
	return errors.Join(w.payload.EncodeArrayLen(2), w.payload.EncodeUint(tag), w.payload.EncodeBytes(body))
}

// read does what an import does.
func read(file []byte) (Head, []Section, error) {
	if _, _, err := Verify(bytes.NewReader(file)); err != nil {
		return Head{}, nil, err
	}
	return readUnverified(file)
}

func readUnverified(file []byte) (head Head, sections []Section, err error) {
	r, err := NewReader(bytes.NewReader(file), []age.Identity{identity})
	if err != nil {
		return head, nil, err
	}
	defer r.Close()
	for {
		s, err := r.Next()
		if errors.Is(err, io.EOF) {
			return r.Head, sections, nil
		} else if err != nil {
			return head, nil, err
		}
		sections = append(sections, s)
	}
}

func wantInvalid(t *testing.T, err error, reason string) {
	t.Helper()
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got error %v, want an invalid bundle with %q", err, reason)
	}
}

const point = "\x01\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\xf0\x3f" + "\x00\x00\x00\x00\x00\x00\x00\x40"
