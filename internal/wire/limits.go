package wire

import "fmt"

// Limits on what a bundle may hold. Writers and readers both enforce them.
const (
	// MaxColumns is the most columns in a layer.
	MaxColumns = 2000
	// MaxRow is the most bytes of text, blobs and geometry in one row.
	MaxRow = 32 << 20
	// MaxRevisions is the most revisions in one bundle.
	MaxRevisions = 100_000
	// MaxSpliced is the most bytes of geometry that the splices in a unit's bundle stand for.
	MaxSpliced = 1 << 30

	// maxLabel is the most bytes in a label, with its line end.
	maxLabel = 16 << 10
	// maxFiles is the most attachments in one bundle.
	maxFiles = 10_000
	// maxRows and maxCells bound one block: its rows, and its rows times its columns.
	maxRows  = 8192
	maxCells = 1 << 17
	// maxItems and maxNesting bound the MessagePack of one section.
	maxItems   = 1 << 17
	maxNesting = 16
	// maxWindow is the largest zstd window that a reader allocates.
	maxWindow = 8 << 20
	// blockBytes is the size at which a writer closes a block.
	blockBytes = 1 << 20

	// A payload may unpack to freeBytes, plus maxRatio times the size of its file.
	freeBytes = 64 << 20
	maxRatio  = 200
	// frameCost is what each section counts beyond its body, so that there cannot be countless empty ones.
	frameCost = 64
)

// maxSection is the most bytes in a section's body.
func maxSection(tag uint64) int {
	switch tag {
	case tagHead:
		return 1 << 20
	case tagLacks, tagChunk, tagPiece:
		return 2 << 20
	case tagBlock, tagLinkedBlock:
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
