package satchel_test

import (
	"context"
	"fmt"

	"github.com/satchel-sync/satchel"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/node"
)

// A stick goes from central to a unit, and back.
func ExampleSync() {
	ctx := context.Background()
	network := sample.NewNetwork(ctx)
	defer network.Remove()
	for _, n := range []*node.Node{network.Central, network.North, network.Central} {
		box, err := n.OpenBox(ctx, network.Stick, node.BoxOptions{})
		sample.Check(err)
		visit, err := satchel.Sync(ctx, n, box, satchel.SyncOptions{})
		sample.Check(err)
		fmt.Println(n.Name(), "took", len(visit.Imported), "and left", len(visit.Exported))
	}
	// Output:
	// central took 0 and left 1
	// north took 1 and left 1
	// central took 1 and left 0
}
