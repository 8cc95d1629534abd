package courier

const (
	maxPiece = 8 << 20
	minPiece = 128 << 10
	goodRun  = 16
)

// pace is how much one request moves. A cut can waste all of that, even in a
// download, where it is lost in buffers on the way. So a piece shrinks to a quarter
// after each cut, and doubles after a run without one.
type pace struct {
	piece, most int64
	run         int
}

func (p *pace) cut(size int64) { p.piece, p.run = min(p.piece, max(size/4, minPiece)), 0 }

func (p *pace) done() {
	if p.run++; p.run%goodRun == 0 {
		p.piece = min(2*p.piece, p.most)
	}
}
