package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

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

// walker passes over MessagePack without keeping any of it, to check its lengths and its depth.
type walker struct {
	in  *bytes.Reader
	dec *msgpack.Decoder
	// items is how many more items are allowed.
	items int
}

func (w *walker) value(depth int) error {
	w.items--
	if w.items < 0 || depth > maxNesting {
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
