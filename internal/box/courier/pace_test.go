package courier

import "testing"

func TestAPieceShrinksToAQuarterButNotBelowTheLeast(t *testing.T) {
	p := pace{piece: maxPiece, most: maxPiece}
	var sizes []int64
	for range 4 {
		p.interrupted(p.piece)
		sizes = append(sizes, p.piece/kiB)
	}
	equal(t, "KiB after each cut", sizes, "[2048 512 128 128]")

	small := pace{piece: 32 * kiB, most: 32 * kiB}
	small.interrupted(small.piece)
	equal(t, "KiB where the box takes less than the least", small.piece/kiB, "32")
}

func TestAPieceDoublesAfterSixteenInARow(t *testing.T) {
	p := pace{piece: 128 * kiB, most: 300 * kiB}
	after := func(pieces int) int64 {
		for range pieces {
			p.completed()
		}
		return p.piece / kiB
	}
	equal(t, "KiB after 15", after(15), "128")
	p.interrupted(p.piece)
	equal(t, "KiB after a cut and 15 more", after(15), "128")
	equal(t, "KiB after 16 in a row", after(1), "256")
	equal(t, "KiB after 32 in a row", after(16), "300")
}
