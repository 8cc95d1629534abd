package wire

// Section is one part of a bundle's payload: a pointer to a [Head], [Range],
// [Verdicts], [Roster], [Census], [Layer], [Aliases], [Merged], [Numbers], [Conflict], [Snapshot], [Revision],
// [Moves], [Meanings], [Replaced], [Block], [Catalog], [Question], [Reply], [Sheet], [Lacks], [Attachment], [Chunk],
// [Shelf], [Publication], [Content] or [Piece].
type Section interface{ tag() uint64 }

// A reader skips a section with an unknown odd tag, and refuses an even one.
const (
	tagHead uint64 = 2 * (iota + 1)
	tagRange
	tagVerdicts
	tagLayer
	tagNumbers
	tagConflict
	tagSnapshot
	tagRevision
	tagBlock
	tagRoster
	tagAttachment
	tagChunk
	tagQuestion
	tagReply
	tagSheet
	tagPiece
	// tagLinkedBlock is a [Block] whose geometries may point to the vertices of those before it.
	tagLinkedBlock

	tagPadding  uint64 = 1
	tagCensus   uint64 = 3
	tagLacks    uint64 = 5
	tagMoves    uint64 = 7
	tagMeanings uint64 = 9
	tagAliases  uint64 = 11
	tagMerged   uint64 = 21
	tagReplaced uint64 = 23
	tagCatalog  uint64 = 13

	tagShelf       uint64 = 15
	tagPublication uint64 = 17
	tagContent     uint64 = 19
)

func (*Head) tag() uint64     { return tagHead }
func (*Range) tag() uint64    { return tagRange }
func (*Verdicts) tag() uint64 { return tagVerdicts }
func (*Layer) tag() uint64    { return tagLayer }
func (*Numbers) tag() uint64  { return tagNumbers }
func (*Conflict) tag() uint64 { return tagConflict }
func (*Snapshot) tag() uint64 { return tagSnapshot }
func (*Revision) tag() uint64 { return tagRevision }
func (*Block) tag() uint64    { return tagBlock }

func (*Roster) tag() uint64   { return tagRoster }
func (*Census) tag() uint64   { return tagCensus }
func (*Moves) tag() uint64    { return tagMoves }
func (*Meanings) tag() uint64 { return tagMeanings }
func (*Replaced) tag() uint64 { return tagReplaced }

func (*Aliases) tag() uint64    { return tagAliases }
func (*Merged) tag() uint64     { return tagMerged }
func (*Lacks) tag() uint64      { return tagLacks }
func (*Attachment) tag() uint64 { return tagAttachment }
func (*Chunk) tag() uint64      { return tagChunk }

func (*Catalog) tag() uint64  { return tagCatalog }
func (*Question) tag() uint64 { return tagQuestion }
func (*Reply) tag() uint64    { return tagReply }
func (*Sheet) tag() uint64    { return tagSheet }

func (*Shelf) tag() uint64       { return tagShelf }
func (*Publication) tag() uint64 { return tagPublication }
func (*Content) tag() uint64     { return tagContent }
func (*Piece) tag() uint64       { return tagPiece }

// newSection returns an empty section for a tag, or nil if this release does not know the tag.
func newSection(tag uint64) Section {
	switch tag {
	case tagHead:
		return new(Head)
	case tagRange:
		return new(Range)
	case tagVerdicts:
		return new(Verdicts)
	case tagLayer:
		return new(Layer)
	case tagNumbers:
		return new(Numbers)
	case tagConflict:
		return new(Conflict)
	case tagSnapshot:
		return new(Snapshot)
	case tagRevision:
		return new(Revision)
	case tagCensus:
		return new(Census)
	case tagMoves:
		return new(Moves)
	case tagMeanings:
		return new(Meanings)
	case tagReplaced:
		return new(Replaced)
	case tagMerged:
		return new(Merged)
	case tagAliases:
		return new(Aliases)
	case tagRoster:
		return new(Roster)
	case tagBlock, tagLinkedBlock:
		return new(Block)
	case tagLacks:
		return new(Lacks)
	case tagAttachment:
		return new(Attachment)
	case tagChunk:
		return new(Chunk)
	case tagCatalog:
		return new(Catalog)
	case tagQuestion:
		return new(Question)
	case tagReply:
		return new(Reply)
	case tagSheet:
		return new(Sheet)
	case tagShelf:
		return new(Shelf)
	case tagPublication:
		return new(Publication)
	case tagContent:
		return new(Content)
	case tagPiece:
		return new(Piece)
	}
	return nil
}
