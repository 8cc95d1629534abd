package console

import "testing"

func TestCommandsInAMessageNameTheFolderUnlessTheyAreForAnotherNode(t *testing.T) {
	for text, want := range map[string]string{
		"run `satchel key trust a`":                              "run `satchel -C '/my maps/hq' key trust a`",
		"run `satchel key restore` there, or `satchel x` here":   "run `satchel key restore` there, or `satchel -C '/my maps/hq' x` here",
		"each node that refuses the bundle run `satchel status`": "each node that refuses the bundle run `satchel status`",
	} {
		if got := withFolder(text, "/my maps/hq"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
