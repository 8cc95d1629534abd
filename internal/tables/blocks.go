package tables

import (
	"cmp"
	"math"
	"slices"

	"github.com/satchel-sync/satchel/internal/ledger"
	"github.com/satchel-sync/satchel/internal/peers"
	"github.com/satchel-sync/satchel/internal/state"
	"github.com/satchel-sync/satchel/internal/store"
	"github.com/satchel-sync/satchel/internal/wire"
	"github.com/satchel-sync/satchel/policy"
)

// Central reserves a different block of each layer's numbers for each node, so that
// a new row keeps the number that it was made with. SQLite counts on from the highest
// row, and a sequence that runs past its block would meet other rows. So a block is
// good only while it lies above every row, and what is left of it then is lost.

// Blocks reserves, at central, a range of each layer's numbers for each node.
type Blocks struct {
	*ledger.Ledger
	state  *state.State
	tables *Tables
	peers  *peers.Peers
	// largest, unless it is 0, bounds the blocks.
	largest int64
}

// block is the numbers from From up to, but without, To.
type block struct {
	From int64 `msgpack:"From"`
	To   int64 `msgpack:"To"`
	// Next is above every number of the block that its node is known to have used.
	Next int64 `msgpack:"Next"`
	// Offered is central's revision when the node was first told of it.
	Offered uint64 `msgpack:"Offered"`
}

// Allotment is a node's blocks in one layer.
type Allotment struct {
	// Blocks are those that the node may still be using, the newest last.
	Blocks []block `msgpack:"Blocks"`
	// Debt counts the numbers that its blocks have wasted, less an allowance for the time up to Aged.
	Debt int64 `msgpack:"Debt"`
	// Aged is central's age, in seconds, when it last reserved a block for the node.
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
func (bk *Blocks) series(ly *ledger.Layer) []*ledger.Layer {
	if ly.Sequence == "" {
		return []*ledger.Layer{ly}
	}
	shared := slices.Clone(bk.Layers.All())
	shared = slices.DeleteFunc(shared, func(o *ledger.Layer) bool { return o.Sequence != ly.Sequence })
	slices.SortFunc(shared, func(a, b *ledger.Layer) int {
		return cmp.Or(cmp.Compare(a.Added, b.Added), cmp.Compare(a.ID, b.ID))
	})
	return shared
}

// aboveRows returns a number above every row's in a layer's series.
func (bk *Blocks) aboveRows(ly *ledger.Layer) (next int64) {
	for _, o := range bk.series(ly) {
		next = max(next, o.NextKey, o.NextFree)
	}
	return max(next, 1)
}

// aboveBlocks is like aboveRows, and above every block too.
func (bk *Blocks) aboveBlocks(ly *ledger.Layer) int64 {
	next := bk.aboveRows(ly)
	for _, o := range bk.series(ly) {
		next = max(next, o.Reserved)
	}
	return next
}

// allotmentKey returns the state's key for a node's blocks. Central has one key for a whole series, since its
// editors draw on one sequence.
func (bk *Blocks) allotmentKey(ly *ledger.Layer, node wire.NodeID) string {
	if node == wire.CentralID {
		ly = bk.series(ly)[0]
	}
	return state.KeyBlocks + ly.Prefix + state.Num(node)
}

func (bk *Blocks) allotment(ly *ledger.Layer, node wire.NodeID) *Allotment {
	return cmp.Or(state.Decode[Allotment](bk.state, bk.state.Get(bk.allotmentKey(ly, node))), &Allotment{})
}

// newest returns the block that was reserved last, or an empty one if there is none.
func (a *Allotment) newest() *block {
	if len(a.Blocks) == 0 {
		return &block{}
	}
	return &a.Blocks[len(a.Blocks)-1]
}

// Allot returns the number from which a unit is to count in a layer. It reserves a new block if that is due.
func (bk *Blocks) Allot(ly *ledger.Layer, unit *peers.Peer) (int64, error) {
	if !ly.Numbered {
		return 0, nil
	}
	if ly.Mode == policy.Publish {
		return bk.aboveBlocks(ly), nil
	}
	// Central's block comes first, so that its editors' numbers go on without a gap.
	if err := bk.placeOwnCounter(ly); err != nil {
		return 0, err
	}
	a := bk.allotment(ly, unit.ID)
	// A unit has left the blocks before the last that it is known to have had.
	for len(a.Blocks) > 1 && a.Blocks[1].Offered < unit.Report.Position.Seq {
		a.Blocks = a.Blocks[1:]
	}
	away := max(cmp.Or(unit.Every, usualAway*ledger.Day), unit.Interval)
	next := bk.renew(ly, a, max(ly.NextKey, ly.NextFree), away)
	bk.saveAllotment(ly, unit.ID, a)
	return next, bk.placeOwnCounter(ly)
}

func (bk *Blocks) saveAllotment(ly *ledger.Layer, node wire.NodeID, a *Allotment) {
	if len(a.Blocks) > maxBlocks {
		a.Blocks = slices.Delete(a.Blocks, 1, 2)
	}
	if a.Blocks != nil {
		state.Save(bk.state, bk.allotmentKey(ly, node), a)
	}
}

// renew returns the node's next number. Its block stays if it lies above the
// node's rows, which end before top, and no better one is to be had.
func (bk *Blocks) renew(ly *ledger.Layer, a *Allotment, top, away int64) int64 {
	old := *a.newest()
	left := old.To - old.Next
	usable := top <= old.Next && left > 0 && !ly.Dense
	overHalfLeft := 2*left > old.To-old.From
	if usable && overHalfLeft {
		return old.Next
	}
	from := bk.aboveBlocks(ly)
	if ly.Dense {
		return from
	}
	size, debt, use := a.plan(away, bk.Since(a.Aged)*bk.allowance()/ledger.Day)
	size = bk.fitRange(ly, from, min(size, cmp.Or(bk.largest, size)))
	switch {
	case usable && size <= left:
		return old.Next
	case size == 0:
		return from
	}
	a.Blocks = append(a.Blocks, block{From: from, To: from + size, Next: from, Offered: bk.Meta.Head.Seq})
	// The whole block counts as wasted until it is used.
	a.Debt = debt + size
	a.Aged = bk.Meta.Age
	a.Use = use
	ly.ReservedUpTo(from + size)
	return from
}

// plan returns the size of a node's next block, and its debt and use so far. away is
// the seconds for which the block is to last, and earned is the allowance since the last one.
func (a *Allotment) plan(away, earned int64) (size, debt, use int64) {
	old := a.newest()
	use = max(old.Next-old.From, a.Use/2)
	debt = max(a.Debt-earned, 0)
	size = max(min(away, maxAway*ledger.Day)*perDay/ledger.Day, 3*use)
	if a.Blocks == nil {
		size = max(size, perDay)
	}
	return min(size, use+(maxDebt-debt)/4), debt, use
}

// allowance is how many numbers a day one node may waste.
func (bk *Blocks) allowance() int64 {
	return networkAllowance / max(bk.peers.Count(), 10)
}

// fitRange shrinks a block as the range fills, and keeps a quarter of the range for numbers with no gaps.
func (bk *Blocks) fitRange(ly *ledger.Layer, from, size int64) int64 {
	if size <= 0 || ly.Columns[ly.Key[0]].Hidden {
		return 0
	}
	for _, child := range bk.Layers.Synced() {
		for i := range child.Columns {
			fits := max(highestNumber(&child.Columns[i])/4*3-from, 0) / roomShare
			if highestNumber(&child.Columns[i]) <= math.MaxInt16 {
				fits = 0
			}
			if fits < size && (bk.Layers.KeysIn(child, i) == ly.ID || bk.Suspects.LikelyRefers(child, i, ly)) {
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
	return ledger.NoProposal
}

// placeOwnCounter moves the counter of central's table into a block of its own, or else past all others.
func (bk *Blocks) placeOwnCounter(ly *ledger.Layer) (err error) {
	if !ly.Numbered || ly.Absent || ly.Held != "" {
		return nil
	}
	next := bk.aboveBlocks(ly)
	if bk.Meta.AllowEdits && ly.Mode != policy.Publish {
		a := bk.allotment(ly, wire.CentralID)
		next = bk.renew(ly, a, bk.aboveRows(ly), ledger.Day)
		bk.saveOwnAllotment(ly, a)
	}
	first := bk.series(ly)[0]
	if next > first.Placed {
		next, err = bk.tables.tx.Advance(&ly.Layer, next)
		first.CounterPlaced(next)
	}
	return err
}

// saveOwnAllotment keeps, of central's earlier blocks, only the numbers that its editors drew last.
func (bk *Blocks) saveOwnAllotment(ly *ledger.Layer, a *Allotment) {
	const kept = 8
	a.Blocks = a.Blocks[max(len(a.Blocks)-kept, 0):]
	for i := range len(a.Blocks) - 1 {
		a.Blocks[i].To = a.Blocks[i].Next
	}
	bk.saveAllotment(ly, wire.CentralID, a)
}

// noteDrawn reserves the numbers that central's editors have taken from a sequence, since they may yet save rows
// with them.
func (bk *Blocks) noteDrawn(ly *ledger.Layer) {
	ly.NoteSequence()
	first := bk.series(ly)[0]
	next := store.After(ly.Table.Drawn)
	if ly.Sequence == "" || first.Placed == 0 || next <= first.Placed {
		return
	}
	a := bk.allotment(ly, wire.CentralID)
	if b := a.newest(); first.Placed < b.From || first.Placed > b.To {
		a.Blocks = append(a.Blocks, block{From: first.Placed})
	}
	b := a.newest()
	b.Next = max(b.Next, next)
	b.To = max(b.To, next)
	first.CounterPlaced(next)
	ly.ReservedUpTo(max(ly.Reserved, next))
	bk.saveOwnAllotment(ly, a)
}

// SkipLostNumbers has a restored central go on from well above the numbers that it may have given out and forgotten.
func (bk *Blocks) SkipLostNumbers() {
	const gap = 10 * networkAllowance
	for _, ly := range bk.Layers.Synced() {
		if !ly.Numbered || ly.Dense || ly.Mode == policy.Publish {
			continue
		}
		from := bk.aboveBlocks(ly)
		ly.ReservedUpTo(from + bk.fitRange(ly, from, min(gap, cmp.Or(bk.largest, gap))))
		bk.state.Clear(state.KeyBlocks + ly.Prefix)
	}
}

// noteUsed records that a node's new rows have kept these numbers.
func (bk *Blocks) noteUsed(ly *ledger.Layer, node wire.NodeID, keys []int64) {
	a := bk.allotment(ly, node)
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
	bk.saveAllotment(ly, node, a)
}

// othersBlocks returns the blocks that a node's new rows must keep out of. There are none for central's rows, since
// a unit may never use its block. Nor are there any after a restore of central, which has lost the blocks that are
// in use.
func (bk *Blocks) othersBlocks(ly *ledger.Layer, node wire.NodeID) (blocks []block) {
	if node == wire.CentralID || bk.WasRestored(wire.CentralID) {
		return nil
	}
	for _, o := range bk.series(ly) {
		for owner, value := range bk.state.Pairs(state.KeyBlocks + o.Prefix) {
			if o != ly || owner != state.Num(node) {
				blocks = append(blocks, state.Decode[Allotment](bk.state, value).Blocks...)
			}
		}
	}
	return blocks
}

func inBlocks(blocks []block, key int64) bool {
	return slices.ContainsFunc(blocks, func(b block) bool { return b.From <= key && key < b.To })
}
