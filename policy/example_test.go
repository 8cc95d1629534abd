package policy_test

import (
	"fmt"

	"github.com/satchel-sync/satchel/bundle"
	"github.com/satchel-sync/satchel/policy"
)

// Edits of different columns merge, and those of one column conflict.
func ExampleMerge() {
	wells := &bundle.Layer{Key: []int{0}, Columns: []bundle.Column{
		{Name: "id", Type: bundle.TypeInt64}, {Name: "condition", Type: bundle.TypeText}, {Name: "depth", Type: bundle.TypeInt64},
	}}
	well := func(condition string, depth int64) bundle.Row {
		return bundle.Row{bundle.IntValue(1), bundle.TextValue(condition), bundle.IntValue(depth)}
	}
	edit := policy.Edit(wells, well("working", 12), well("dry", 12))

	merged := policy.Merge(wells, well("working", 15), edit).Row
	fmt.Println(merged[1].Data, merged[2].Num)
	fmt.Println(policy.Merge(wells, well("needs repair", 12), edit).Conflict)
	// Output:
	// dry 15
	// both sides changed condition
}
