package export_test

import (
	"context"
	"fmt"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/node"
)

// With IfNeeded, a bundle that is in the box already is not written again.
func ExampleRun() {
	ctx := context.Background()
	network := sample.NewNetwork(ctx)
	defer network.Remove()

	box, err := network.Central.OpenBox(ctx, network.Stick, node.BoxOptions{})
	sample.Check(err)
	for range 2 {
		results, err := export.Run(ctx, network.Central, box, export.Options{IfNeeded: true})
		sample.Check(err)
		for _, r := range results {
			fmt.Println("to", r.To, "waiting:", r.Waiting)
		}
	}
	// Output:
	// to north waiting: false
	// to north waiting: true
}
