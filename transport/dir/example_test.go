package dir_test

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/satchel-sync/satchel/internal/testkit/sample"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/dir"
)

func ExampleOpen() {
	ctx := context.Background()
	stick, remove := sample.Folder()
	defer remove()

	box, err := dir.Open(stick)
	sample.Check(err)
	sample.Check(box.Put(ctx, "first"+transport.Suffix, io.NewSectionReader(strings.NewReader("bytes"), 0, 5)))
	entries, err := box.List(ctx, "")
	sample.Check(err)
	fmt.Println(entries)
	// Output: [{first.satchel 5}]
}
