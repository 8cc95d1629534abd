package courier

const (
	maxPiece = 8 << 20
	minPiece = 128 << 10
	// growAfter is how many pieces in a row must get through before their size doubles.
	growAfter = 16
)

// pace decides how many bytes one request moves, which is called a piece. A cut link can waste a
// whole piece, even in a download, where it is lost in buffers on the way. So pieces shrink after
// each cut, and grow again while the link holds.
type pace struct {
	// piece is the size of the next piece, and most is the size to which it may grow.
	piece, most int64
	// inARow counts the pieces that have got through since the last cut.
	inARow int
}

// interrupted notes that a piece of that size was cut short.
func (p *pace) interrupted(size int64) {
	p.piece = min(p.piece, max(size/4, minPiece))
	p.inARow = 0
}

// completed notes that a piece got through.
func (p *pace) completed() {
	p.inARow++
	if p.inARow%growAfter == 0 {
		p.piece = min(2*p.piece, p.most)
	}
}
