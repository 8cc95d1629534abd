package state

import (
	"fmt"
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/store"
)

// puts records what a state is given.
type puts struct {
	store.State
	keys    []string
	largest int
}

func (p *puts) Put(pairs []store.Pair) error {
	size := 0
	for _, pair := range pairs {
		p.keys = append(p.keys, pair.Key)
		size += len(pair.Value)
	}
	p.largest = max(p.largest, size)
	return nil
}

func TestFlushPutsABatchAtATime(t *testing.T) {
	const rows = 1000
	value := strings.Repeat("x", 8000)
	got := &puts{}
	s := Map{source: got, err: new(error)}
	for i := range 2 * rows {
		s.Put(fmt.Sprintf("%04d", i%rows), value)
	}
	s.Flush()
	if got.largest > store.BatchBytes+len(value) {
		t.Errorf("one Put held %d bytes", got.largest)
	}
	if len(got.keys) != rows {
		t.Fatalf("%d keys were put, not %d", len(got.keys), rows)
	}
	for i, key := range got.keys {
		if key != fmt.Sprintf("%04d", i) {
			t.Fatalf("key %d is %q", i, key)
		}
	}
}
