package wire

import (
	"encoding/binary"
	"fmt"
	"io"

	"filippo.io/age"
)

// maxSection is the most bytes in a section's body.
func maxSection(tag uint64) int {
	switch tag {
	case tagHead:
		return 1 << 20
	case tagLacks, tagChunk:
		return 2 << 20
	case tagBlock:
		return MaxRow + 8<<20
	case tagConflict:
		return 5*MaxRow + 1<<20
	}
	return 32 << 20
}

func checkSection(tag uint64, size int) error {
	if size < 0 || size > maxSection(tag) {
		return fmt.Errorf("a section of %d bytes is over the limit of %d", size, maxSection(tag))
	}
	return nil
}

// Measure refuses a bundle that unpacks to more than the limits allow. It decodes
// no row, so it is quick, and should come before any work. The file must
// have passed [Verify].
func Measure(file *io.SectionReader, identities []age.Identity) error {
	r, err := NewReader(file, identities)
	if err != nil {
		return err
	}
	defer r.Close()
	room, revisions, files := freeBytes+maxRatio*file.Size(), 0, 0
	for {
		if _, err := r.in.Peek(1); err == io.EOF {
			return nil
		}
		tag, size, err := r.frame()
		if err != nil {
			return malformed("payload", err)
		}
		grows, err := r.skip(tag, size)
		if err != nil {
			return malformed("payload", err)
		}
		if room -= int64(max(size, grows)) + frameCost; room < 0 {
			return invalid(fmt.Sprintf("it unpacks to more than the limit of %d MiB and %d times its size", freeBytes>>20, maxRatio))
		}
		if tag == tagRevision {
			if revisions++; revisions > MaxRevisions {
				return invalid(fmt.Sprintf("it holds more than the limit of %d revisions", MaxRevisions))
			}
		}
		if tag == tagAttachment {
			if files++; files > maxFiles {
				return invalid(fmt.Sprintf("it holds more than the limit of %d files", maxFiles))
			}
		}
	}
}

// skip passes over a section's body, and returns the data that its cells declare.
func (r *Reader) skip(tag uint64, size int) (grows int, err error) {
	if tag == tagBlock || tag == tagNumbers {
		start, _ := r.in.Peek(min(size, binary.MaxVarintLen64)) // a short one fails next
		if grows, _, err = cutSize(start); err != nil {
			return 0, err
		}
	}
	_, err = r.in.Discard(size)
	return grows, err
}

// frameCost is what each section counts beyond its body, so that there cannot be countless empty ones.
const frameCost = 64

const maxFiles = 10_000
