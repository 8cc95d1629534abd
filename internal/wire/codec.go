package wire

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/satchel-sync/satchel/internal/geo/geom"
)

// tabular is a section whose rows travel column by column: a [Block] or [Numbers].
type tabular interface {
	columnar(*geom.Memory) (*columnar, error)
	fill(*columnar) error
}

// encoded is the body of a section.
type encoded struct {
	bytes.Buffer
	// breaks are the offsets at which its long strings end. The bytes after each
	// are of another sort, so the writer starts a new zstd block there.
	breaks []int
	// dataSize is the bytes of data that its cells hold once they are decoded.
	dataSize int
}

// longStream is the length from which a stream gains by a zstd block, and so a Huffman table, of its own.
const longStream = 256

func (e *encoded) Write(p []byte) (int, error) {
	if len(p) >= longStream {
		e.breaks = append(e.breaks, e.Len()+len(p))
	}
	return e.Buffer.Write(p)
}

// encodeSection takes a memory for a block of payload 2, and else nil.
func encodeSection(s Section, memory *geom.Memory) (*encoded, error) {
	t, ok := s.(tabular)
	if !ok {
		out := new(encoded)
		return out, marshalTo(&out.Buffer, s)
	}
	c, err := t.columnar(memory)
	if err != nil {
		return nil, err
	}
	if err := checkSection(tagBlock, c.Size); err != nil {
		return nil, err
	}
	return c.encode()
}

// decodeSection fills s from an untrusted body, and checks that its parts agree with each other.
func decodeSection(body []byte, s Section, memory *geom.Memory) error {
	if t, ok := s.(tabular); ok {
		size, rest, err := cutSize(body)
		if err != nil {
			return err
		}
		c := columnar{Size: size, memory: memory}
		if err := unmarshal(rest, &c); err != nil {
			return err
		}
		return t.fill(&c)
	}
	if err := unmarshal(body, s); err != nil {
		return err
	}
	switch s := s.(type) {
	case *Layer:
		return s.Check()
	case *Conflict:
		return s.check()
	case *Aliases:
		return s.check()
	case *Publication:
		return s.check()
	case *Content:
		if len(s.Pieces)%PieceEntrySize != 0 {
			return errors.New("its list is cut short")
		}
	case *Piece:
		if len(s.Bases) > MaxPatchBases {
			return errors.New("it builds on too many pieces")
		}
	case *Question:
		return checkQueryIDs(append([]string{s.ID}, s.Holds...)...)
	case *Reply:
		return checkQueryIDs(append([]string{s.ID, cmp.Or(s.Fetch, s.ID)}, s.Uses...)...)
	case *Meanings:
		if len(s.Numbers) != len(s.Births) {
			return errors.New("its lists differ in length")
		}
	case *Moves:
		if len(s.From) != len(s.Births) || len(s.To) != len(s.Births) {
			return errors.New("its lists differ in length")
		}
	}
	return nil
}
