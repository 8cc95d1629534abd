package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// tabular is a section that travels as a columnar.
type tabular interface {
	columnar() (*columnar, error)
	fill(*columnar) error
}

// encoded is the body of a section.
type encoded struct {
	bytes.Buffer
	// breaks are the ends of its long strings, after which the bytes are of another sort.
	breaks []int
	// grows is the data that its cells hold when they are read.
	grows int
}

// longStream is the length from which a stream gains by a zstd block, and so a Huffman table, of its own.
const longStream = 256

func (e *encoded) Write(p []byte) (int, error) {
	if len(p) >= longStream {
		e.breaks = append(e.breaks, e.Len()+len(p))
	}
	return e.Buffer.Write(p)
}

func marshalTo[T any](out io.Writer, v T) error {
	enc := msgpack.NewEncoder(out)
	enc.UseCompactInts(true)
	return enc.Encode(v)
}

// unmarshal decodes untrusted MessagePack. The library allocates whatever a
// length declares and nests without limit, so the bytes are walked first.
func unmarshal[T any](data []byte, into T) error {
	in := bytes.NewReader(data)
	w := walker{in: in, dec: msgpack.NewDecoder(in), items: maxItems}
	if err := w.value(0); err != nil {
		return err
	}
	if in.Len() != 0 {
		return errors.New("stray bytes follow it")
	}
	return msgpack.Unmarshal(data, into)
}

type walker struct {
	in    *bytes.Reader
	dec   *msgpack.Decoder
	items int
}

func (w *walker) value(depth int) error {
	if w.items--; w.items < 0 || depth > maxNesting {
		return fmt.Errorf("it has over %d items or nests over %d deep", maxItems, maxNesting)
	}
	code, err := w.dec.PeekCode()
	if err != nil {
		return err
	}
	var members int
	switch {
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		members, err = w.dec.DecodeArrayLen()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		members, err = w.dec.DecodeMapLen()
		members *= 2
	case msgpcode.IsString(code) || msgpcode.IsBin(code):
		return w.bytes()
	case msgpcode.IsExt(code):
		return errors.New("it uses a MessagePack extension")
	default:
		return w.dec.Skip()
	}
	for i := 0; i < members && err == nil; i++ {
		err = w.value(depth + 1)
	}
	return err
}

func (w *walker) bytes() error {
	n, err := w.dec.DecodeBytesLen()
	if err != nil {
		return err
	}
	if n < 0 || n > w.in.Len() {
		return io.ErrUnexpectedEOF
	}
	_, err = w.in.Seek(int64(n), io.SeekCurrent)
	return err
}

func encodeSection(s Section) (*encoded, error) {
	t, ok := s.(tabular)
	if !ok {
		out := new(encoded)
		return out, marshalTo(&out.Buffer, s)
	}
	c, err := t.columnar()
	if err == nil {
		err = checkSection(tagBlock, c.Size)
	}
	if err != nil {
		return nil, err
	}
	return c.encode()
}

func decodeSection(body []byte, s Section) error {
	if t, ok := s.(tabular); ok {
		var c columnar
		var err error
		if c.Size, body, err = cutSize(body); err != nil {
			return err
		}
		if err := unmarshal(body, &c); err != nil {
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
