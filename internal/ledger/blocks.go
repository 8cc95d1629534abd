package ledger

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Central reserves a different block of each layer's numbers for each node, so that
// a new row keeps the number that it was made with. SQLite counts on from the highest
// row, and a sequence that runs past its block would meet other rows. So a block is
// good only while it lies above every row, and what is left of it then is lost.

// block is the numbers from From up to, but without, To.
type block struct {
	From int64 `msgpack:"From"`
	To   int64 `msgpack:"To"`
	// Next is above those that its node is known to have used.
	Next int64 `msgpack:"Next"`
	// Offered is central's revision when the node was first told of it.
	Offered uint64 `msgpack:"Offered"`
}

// allotment is a node's blocks in one layer.
type allotment struct {
	// Blocks are those that the node may still be using, the newest last.
	Blocks []block `msgpack:"Blocks"`
	// Debt counts the numbers that its blocks have wasted, less an allowance for the time up to Aged.
	Debt int64 `msgpack:"Debt"`
	Aged int64 `msgpack:"Aged"`
	// Use is about the most that it has lately used of one block.
	Use int64 `msgpack:"Use"`
}

const (
	// perDay is the size of a block for each day that its node is expected to be away.
	perDay = 500
	// usualAway is those days for a unit with no schedule, and maxAway bounds them.
	usualAway, maxAway = 2, 40
	// networkAllowance is how many numbers a day a network may waste, which comes to half of a
	// 32-bit key in 30 years. maxDebt is how far one node may draw ahead of its share.
	networkAllowance = 100_000
	maxDebt          = 80_000
	// roomShare is the part of what is left of the range that one block may take.
	roomShare = 4096
	// maxBlocks bounds those that are kept for a unit that does not answer.
	maxBlocks = 64
)

// series returns the layers whose tables draw on the same sequence as ly's, in a fixed order.
func (l *Ledger) series(ly *Layer) []*Layer {
	if ly.Sequence == "" {
		return []*Layer{ly}
	}
	shared := slices.DeleteFunc(slices.Clone(l.all), func(o *Layer) bool { return o.Sequence != ly.Sequence })
	slices.SortFunc(shared, func(a, b *Layer) int { return cmp.Or(cmp.Compare(a.Added, b.Added), cmp.Compare(a.ID, b.ID)) })
	return shared
}

// aboveRows returns a number above every row's in a layer's series.
func (l *Ledger) aboveRows(ly *Layer) (next int64) {
	for _, o := range l.series(ly) {
		next = max(next, o.NextKey, o.NextFree)
	}
	return max(next, 1)
}

// aboveBlocks is like aboveRows, and above every block too.
func (l *Ledger) aboveBlocks(ly *Layer) int64 {
	next := l.aboveRows(ly)
	for _, o := range l.series(ly) {
		next = max(next, o.Reserved)
	}
	return next
}

// allotmentKey is the same for a whole series at central, whose editors have one sequence for it.
func (l *Ledger) allotmentKey(ly *Layer, node wire.NodeID) string {
	if node == 0 {
		ly = l.series(ly)[0]
	}
	return keyBlocks + ly.key + be64(node)
}

func (l *Ledger) allotment(ly *Layer, node wire.NodeID) *allotment {
	return cmp.Or(decode[allotment](l, l.state.get(l.allotmentKey(ly, node))), &allotment{})
}

func (a *allotment) newest() *block {
	if len(a.Blocks) == 0 {
		return &block{}
	}
	return &a.Blocks[len(a.Blocks)-1]
}

// Allot returns the number from which a unit is to count in a layer. It reserves a new block if that is due.
func (l *Ledger) Allot(ly *Layer, unit *Peer) (int64, error) {
	if !ly.Numbered {
		return 0, nil
	}
	if ly.Mode == policy.Publish {
		return l.aboveBlocks(ly), nil
	}
	// Central's block comes first, so that its editors' numbers go on without a gap.
	if err := l.placeOwnCounter(ly); err != nil {
		return 0, err
	}
	a := l.allotment(ly, unit.ID)
	// A unit has left the blocks before the last that it is known to have had.
	for len(a.Blocks) > 1 && a.Blocks[1].Offered < unit.Report.Position.Seq {
		a.Blocks = a.Blocks[1:]
	}
	away := max(cmp.Or(unit.Every, usualAway*day), unit.Interval)
	next := l.renew(ly, a, max(ly.NextKey, ly.NextFree), away)
	l.saveAllotment(ly, unit.ID, a)
	return next, l.placeOwnCounter(ly)
}

func (l *Ledger) saveAllotment(ly *Layer, node wire.NodeID, a *allotment) {
	if len(a.Blocks) > maxBlocks {
		a.Blocks = slices.Delete(a.Blocks, 1, 2)
	}
	if a.Blocks != nil {
		save(l, l.allotmentKey(ly, node), a)
	}
}

// renew returns the node's next number. Its block stays if it lies above the
// node's rows, which end before top, and no better one is to be had.
func (l *Ledger) renew(ly *Layer, a *allotment, top, away int64) int64 {
	old := *a.newest()
	left := old.To - old.Next
	usable := top <= old.Next && left > 0 && !ly.Dense
	if usable && 2*left > old.To-old.From {
		return old.Next
	}
	from := l.aboveBlocks(ly)
	if ly.Dense {
		return from
	}
	size, debt, use := a.plan(away, l.Since(a.Aged)*l.allowance()/day)
	size = l.fitRange(ly, from, min(size, cmp.Or(l.LargestBlock, size)))
	switch {
	case usable && size <= left:
		return old.Next
	case size == 0:
		return from
	}
	a.Blocks = append(a.Blocks, block{From: from, To: from + size, Next: from, Offered: l.Meta.Head.Seq})
	// The whole block counts as wasted until it is used.
	a.Debt, a.Aged, a.Use = debt+size, l.Meta.Age, use
	ly.Reserved = from + size
	return from
}

// plan returns the size of a node's next block, and its debt and use so far. away is
// the seconds for which the block is to last, and earned is the allowance since the last one.
func (a *allotment) plan(away, earned int64) (size, debt, use int64) {
	old := a.newest()
	use = max(old.Next-old.From, a.Use/2)
	debt = max(a.Debt-earned, 0)
	size = max(min(away, maxAway*day)*perDay/day, 3*use)
	if a.Blocks == nil {
		size = max(size, perDay)
	}
	return min(size, use+(maxDebt-debt)/4), debt, use
}

// allowance is how many numbers a day one node may waste.
func (l *Ledger) allowance() int64 {
	units := int64(0)
	for pairs := range l.state.scan(keyName) {
		units += int64(len(pairs))
	}
	return networkAllowance / max(units, 10)
}

// fitRange shrinks a block as the range fills, and keeps a quarter of the range for numbers with no gaps.
func (l *Ledger) fitRange(ly *Layer, from, size int64) int64 {
	if size <= 0 || ly.Columns[ly.Key[0]].Hidden {
		return 0
	}
	for _, child := range l.layers {
		for i := range child.Columns {
			fits := max(highestNumber(&child.Columns[i])/4*3-from, 0) / roomShare
			if highestNumber(&child.Columns[i]) <= math.MaxInt16 {
				fits = 0
			}
			if fits < size && (l.keysIn(child, i) == ly.ID || l.likelyRefers(child, i, ly)) {
				size = fits
			}
		}
	}
	return size
}

// highestNumber returns the greatest key that a column can hold.
func highestNumber(c *wire.Column) int64 {
	switch {
	case c.Type == wire.TypeInt16:
		return math.MaxInt16
	case c.Type == wire.TypeInt32:
		return math.MaxInt32
	case c.Type == wire.TypeFloat32:
		return 1 << 24
	case c.Size > 0 && c.Size < 15:
		return int64(math.Pow10(c.Size)) - 1
	}
	return noProposal
}

// placeOwnCounter moves the counter of central's table into a block of its own, or else past all others.
func (l *Ledger) placeOwnCounter(ly *Layer) (err error) {
	if !ly.Numbered || ly.Absent || ly.Held != "" {
		return nil
	}
	next := l.aboveBlocks(ly)
	if l.Meta.AllowEdits && ly.Mode != policy.Publish {
		a := l.allotment(ly, 0)
		next = l.renew(ly, a, l.aboveRows(ly), day)
		l.saveOwnAllotment(ly, a)
	}
	if first := l.series(ly)[0]; next > first.Placed {
		first.Placed, err = l.Tx.Advance(&ly.Layer, next)
	}
	return err
}

// saveOwnAllotment keeps, of central's earlier blocks, only the numbers that its editors drew last.
func (l *Ledger) saveOwnAllotment(ly *Layer, a *allotment) {
	const kept = 8
	a.Blocks = a.Blocks[max(len(a.Blocks)-kept, 0):]
	for i := range len(a.Blocks) - 1 {
		a.Blocks[i].To = a.Blocks[i].Next
	}
	l.saveAllotment(ly, 0, a)
}

// noteDrawn reserves the numbers that central's editors have taken from a sequence, since they may save rows with them yet.
func (l *Ledger) noteDrawn(ly *Layer) {
	ly.Sequence = ly.Table.Sequence
	first, next := l.series(ly)[0], store.After(ly.Table.Drawn)
	if ly.Sequence == "" || first.Placed == 0 || next <= first.Placed {
		return
	}
	a := l.allotment(ly, 0)
	if b := a.newest(); first.Placed < b.From || first.Placed > b.To {
		a.Blocks = append(a.Blocks, block{From: first.Placed})
	}
	b := a.newest()
	b.Next, b.To = max(b.Next, next), max(b.To, next)
	first.Placed, ly.Reserved = next, max(ly.Reserved, next)
	l.saveOwnAllotment(ly, a)
}

// skipLostNumbers has a restored central go on from well above the numbers that it may have given out and forgotten.
func (l *Ledger) skipLostNumbers() {
	const gap = 10 * networkAllowance
	for _, ly := range l.layers {
		if !ly.Numbered || ly.Dense || ly.Mode == policy.Publish {
			continue
		}
		from := l.aboveBlocks(ly)
		ly.Reserved = from + l.fitRange(ly, from, min(gap, cmp.Or(l.LargestBlock, gap)))
		l.state.clear(keyBlocks + ly.key)
	}
}

// noteUsed records that a node's new rows have kept these numbers.
func (l *Ledger) noteUsed(ly *Layer, node wire.NodeID, keys []int64) {
	a := l.allotment(ly, node)
	for i := range a.Blocks {
		b := &a.Blocks[i]
		before := b.Next
		for _, key := range keys {
			if b.Next <= key && key < b.To {
				b.Next = key + 1
			}
		}
		a.Use = max(a.Use, b.Next-b.From)
		a.Debt = max(a.Debt-(b.Next-before), 0)
	}
	a.Use = max(a.Use, int64(len(keys)))
	l.saveAllotment(ly, node, a)
}

// othersBlocks returns those that a node's rows must keep out of. Central's rows keep their numbers wherever
// they are, since a unit may never use its own. So do all after a restore, which has lost the blocks that are in use.
func (l *Ledger) othersBlocks(ly *Layer, node wire.NodeID) (blocks []block) {
	if node == 0 || l.wasRestored(0) {
		return nil
	}
	for _, o := range l.series(ly) {
		for owner, value := range l.state.pairs(keyBlocks + o.key) {
			if o != ly || owner != be64(node) {
				blocks = append(blocks, decode[allotment](l, value).Blocks...)
			}
		}
	}
	return blocks
}

func inBlocks(blocks []block, key int64) bool {
	return slices.ContainsFunc(blocks, func(b block) bool { return b.From <= key && key < b.To })
}
