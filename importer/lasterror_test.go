package importer

import "testing"

func TestOnlyADamagedBundleForThisNodeOutlastsItsFile(t *testing.T) {
	for file, want := range map[string]bool{
		"central-to-south-000002-0123abcd.satchel":          false,
		"central-to-north-000002-0123abcd.satchel":          true,
		"central-to-north-to-south-000002-0123abcd.satchel": true,
	} {
		if got := isPast(file+" was refused as damaged: cut short", "south", nil, true); got != want {
			t.Errorf("the error of %s is past: got %t", file, got)
		}
	}
}
