package wire

import (
	"encoding/binary"
	"fmt"
	"io"

	"filippo.io/age"
)

// Measure refuses a bundle that unpacks to more than the limits allow. It decodes
// no row, so it is quick, and should come before any work. The file must
// have passed [Verify].
func Measure(file *io.SectionReader, identities []age.Identity) error {
	r, err := NewReader(file, identities)
	if err != nil {
		return err
	}
	defer r.Close()
	room := freeBytes + maxRatio*file.Size()
	var revisions, files int
	for {
		if _, err := r.in.Peek(1); err == io.EOF {
			return nil
		}
		tag, size, err := r.frame()
		if err != nil {
			return malformed("payload", err)
		}
		dataSize, err := r.skip(tag, size)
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
// many bytes of data the section declares that its cells hold.
func (r *Reader) skip(tag uint64, size int) (dataSize int, err error) {
	if tag == tagBlock || tag == tagNumbers {
		start, _ := r.in.Peek(min(size, binary.MaxVarintLen64)) // a short one fails next
		dataSize, _, err = cutSize(start)
		if err != nil {
			return 0, err
		}
	}
	_, err = r.in.Discard(size)
	return dataSize, err
}
