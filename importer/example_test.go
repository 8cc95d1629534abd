package importer_test

import (
	"context"
	"fmt"

	"github.com/satchel-sync/satchel/export"
	"github.com/satchel-sync/satchel/importer"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/transport/dir"
)

// A bundle applies once, however often it is imported.
func ExampleRun() {
	ctx := context.Background()
	network := sample.NewNetwork(ctx)
	defer network.Remove()
	box, err := dir.Open(network.Stick)
	sample.Check(err)
	_, err = export.Run(ctx, network.Central, box, export.Options{})
	sample.Check(err)

	for range 2 {
		results, err := importer.Run(ctx, network.North, box, importer.Options{})
		sample.Check(err)
		for _, r := range results {
			fmt.Println(r.Outcome, r.Loaded)
		}
	}
	// Output:
	// applied 40
	// repeat 0
}
