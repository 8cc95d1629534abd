package wire

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"

	"filippo.io/age"
	"github.com/vmihailenco/msgpack/v5"
)

// Measure refuses a bundle that unpacks to more than the limits allow. It decodes
// no row, so it is quick, and should come before any work. The file must
// have passed [Verify]. It returns the layers of which it has seen rows.
func Measure(file *io.SectionReader, identities []age.Identity) (layers []LayerID, err error) {
	r, err := NewReader(file, identities)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	seen := map[LayerID]bool{}
	err = r.measure(freeBytes+maxRatio*file.Size(), seen)
	return slices.Collect(maps.Keys(seen)), err
}

func (r *Reader) measure(room int64, layers map[LayerID]bool) error {
	var revisions, files int
	for {
		if _, err := r.in.Peek(1); err == io.EOF {
			return nil
		}
		tag, size, err := r.frame()
		if err != nil {
			return malformed("payload", err)
		}
		dataSize, err := r.skip(tag, size, layers)
		if err != nil {
			return malformed("payload", err)
		}
		room -= int64(max(size, dataSize)) + frameCost
		if room < 0 {
			return invalid(fmt.Sprintf("it unpacks to more than the limit of %d MiB and %d times its size", freeBytes>>20, maxRatio))
		}
		switch tag {
		case tagRevision:
			revisions++
			if revisions > MaxRevisions {
				return invalid(fmt.Sprintf("it holds more than the limit of %d revisions", MaxRevisions))
			}
		case tagAttachment, tagPiece:
			files++
			if files > maxFiles {
				return invalid(fmt.Sprintf("it holds more than the limit of %d files", maxFiles))
			}
		}
	}
}

// skip passes over a section's body. For a section in columns, it returns how
// many bytes of data the section declares that its cells hold, and marks its layer.
func (r *Reader) skip(tag uint64, size int, layers map[LayerID]bool) (dataSize int, err error) {
	if tag == tagBlock || tag == tagLinkedBlock || tag == tagNumbers {
		start, _ := r.in.Peek(min(size, 32)) // a short one fails next
		dataSize, start, err = cutSize(start)
		if err != nil {
			return 0, err
		}
		if layer, ok := firstLayer(start); ok && tag != tagNumbers && len(layers) < maxItems {
			layers[layer] = true
		}
	}
	_, err = r.in.Discard(size)
	return dataSize, err
}

// firstLayer reads the start of a map, if that has the layer first, as satchel writes it.
func firstLayer(start []byte) (LayerID, bool) {
	_, number, found := bytes.Cut(start, []byte("\xa5layer"))
	id, err := msgpack.NewDecoder(bytes.NewReader(number)).DecodeUint32()
	return LayerID(id), found && err == nil
}
