package tables

import "github.com/satchel-sync/satchel/internal/store"

// shapeBatch gathers saved shapes that are best looked at together, as many as memory allows. What a person has drawn fits in one.
type shapeBatch[T any] struct {
	look  func([]T) error
	saves []T
	size  int
}

// add takes a save whose shapes have so many bytes.
func (b *shapeBatch[T]) add(save T, size int) error {
	b.saves = append(b.saves, save)
	b.size += size
	if b.size <= store.BatchBytes {
		return nil
	}
	return b.flush()
}

func (b *shapeBatch[T]) flush() error {
	saves := b.saves
	b.saves, b.size = nil, 0
	return b.look(saves)
}
