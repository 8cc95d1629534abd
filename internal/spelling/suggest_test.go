package spelling

import "testing"

func TestFind(t *testing.T) {
	names := []string{"Roads", "roads", "Trees", "caf\u00e9"}
	for name, want := range map[string]int{"Roads": 0, "roads": 1, "ROADS": -1, "trees": 2, "CAFE\u0301": 3, "cafe": -1, "": -1} {
		if got := FindName(name, names); got != want {
			t.Errorf("%q: got %d, want %d", name, got, want)
		}
	}
}

func TestPick(t *testing.T) {
	names := []string{"holes", "poles", "transformers"}
	if i, err := PickName("layer", "POLES", names, "list them"); i != 1 || err != nil {
		t.Errorf("got %d, %v", i, err)
	}
	for name, hint := range map[string]string{
		"pole":        `did you mean "poles"?`,
		"moles":       `did you mean "holes"?`,
		"TRANFSORMER": `did you mean "transformers"?`,
		"rivers":      "list them",
	} {
		want := `there is no layer "` + name + `"; ` + hint
		if i, err := PickName("layer", name, names, "list them"); i != -1 || err == nil || err.Error() != want {
			t.Errorf("got %d, %v; want %s", i, err, want)
		}
	}
}
