package store

import "github.com/satchel-sync/satchel/internal/wire"

// A batch is closed at BatchRows rows, or once it holds BatchBytes.
const (
	BatchRows  = 2000
	BatchBytes = 2 << 20
	// AboveKeys is how many of the state's pages make about such a batch.
	AboveKeys = 250
)

// Batcher gathers rows and hands them on in batches.
type Batcher struct {
	To   func([]wire.Row) error
	rows []wire.Row
	size int
}

// Add adds a row, and hands the batch on if it is full.
func (b *Batcher) Add(row wire.Row) error {
	b.rows = append(b.rows, row)
	b.size += row.Weight()
	if len(b.rows) < BatchRows && b.size < BatchBytes {
		return nil
	}
	return b.Flush()
}

// Flush hands on what is left.
func (b *Batcher) Flush() error {
	rows := b.rows
	b.rows = nil
	b.size = 0
	if rows == nil {
		return nil
	}
	return b.To(rows)
}
