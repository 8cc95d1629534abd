package geom

import "encoding/binary"

// bitWriter packs numbers from the low bit of each byte up.
type bitWriter struct {
	out []byte
	// held has the n bits that are not yet in out.
	held uint64
	n    int
}

// put writes v, which must fit the width, of up to 64 bits.
func (w *bitWriter) put(v uint64, width int) {
	w.held |= v << w.n
	w.n += width
	if w.n >= 64 {
		w.out = binary.LittleEndian.AppendUint64(w.out, w.held)
		w.n -= 64
		w.held = v >> (width - w.n)
	}
}

func (w *bitWriter) bytes() []byte {
	return binary.LittleEndian.AppendUint64(w.out, w.held)[:len(w.out)+(w.n+7)/8]
}

// bitReader reads zeros past the end, so that callers check once.
type bitReader struct {
	in string
	// at counts the bits that have been read.
	at int
}

func (r *bitReader) take(width int) uint64 {
	if width > 56 {
		return r.take(32) | r.take(width-32)<<32
	}
	var word [8]byte
	if i := r.at >> 3; i+8 <= len(r.in) {
		copy(word[:], r.in[i:i+8])
	} else if i < len(r.in) {
		copy(word[:], r.in[i:])
	}
	v := binary.LittleEndian.Uint64(word[:]) >> (r.at & 7) & (1<<width - 1)
	r.at += width
	return v
}

func (r *bitReader) done() bool { return (r.at+7)/8 == len(r.in) }
