package tables

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/geo/reshape"
)

// splitTwice returns a feature that an import and the editor have split alike, or nil. Its own save then gives up no ground, and the
// editor's new piece lies on the one that came in.
func splitTwice(batch []savedShape) *savedShape {
	type edit struct {
		*savedShape
		change *reshape.Change
	}
	var pieces, others []edit
	for i := range batch {
		saved := &batch[i]
		switch change := reshape.NewChange(saved.Present, saved.Saved); {
		case change == nil || !change.IsOfAreas():
		case saved.Present == "":
			pieces = append(pieces, edit{saved, change})
		default:
			others = append(others, edit{saved, change})
		}
	}
	if pieces == nil {
		return nil
	}
	changeOf := func(e edit) *reshape.Change { return e.change }
	allPieces, allOthers := newBoxed(pieces, changeOf), newBoxed(others, changeOf)
	for i, saved := range batch {
		split := reshape.NewChange(saved.Oldest, saved.Present)
		if split == nil {
			continue
		}
		for _, piece := range allPieces.near(split) {
			// A piece that was cut from the one that came in has its ground from that one's save.
			givesGround := func(other edit) bool { return reshape.Trade(piece.change, other.change) }
			liesOnLost := piece.layer == saved.layer && reshape.Trade(piece.change, split)
			if liesOnLost && !slices.ContainsFunc(allOthers.near(piece.change), givesGround) {
				return &batch[i]
			}
		}
	}
	return nil
}
