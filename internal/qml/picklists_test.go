package qml

import (
	"strings"
	"testing"
)

func TestPickListsReplaceOnlyWhatNobodyChose(t *testing.T) {
	const style = `<!DOCTYPE qgis PUBLIC 'http://mrcc.com/qgis.dtd' 'SYSTEM'><qgis><renderer-v2 type="singleSymbol"/><fieldConfiguration>
		<field name="kind"><editWidget type="Enumeration"/></field><field name="state"><editWidget type="Hidden"/></field>
		</fieldConfiguration></qgis>`
	lists := []PickList{{"kind", []string{`a "<b>"`}}, {"state", []string{"unseen"}}, {"absent", []string{"added"}}}
	patched := WithPickLists(style, lists)
	for text, want := range map[string]bool{
		`<renderer-v2 type="singleSymbol"/>`: true, `<editWidget type="Hidden"/>`: true, `value="a &quot;&lt;b&gt;&quot;"`: true,
		`value="added"`: true, "Enumeration": false, "unseen": false,
	} {
		if strings.Contains(patched, text) != want {
			t.Errorf("having %s is not %t in %s", text, want, patched)
		}
	}
	if again := WithPickLists(patched, lists); again != patched {
		t.Errorf("a second time gives %s", again)
	}
	lists[0].Choices = []string{"renewed"}
	if renewed := WithPickLists(patched, lists); !strings.Contains(renewed, "renewed") || strings.Contains(renewed, "&quot;") {
		t.Errorf("new choices give %s", renewed)
	}
	if got := WithPickLists("<qgis", lists); got != "<qgis" {
		t.Errorf("a damaged style became %s", got)
	}
}
