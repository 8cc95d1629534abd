package qgs

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

// urlActions are the types of action that only open or call an address. The others run Python or a command.
var urlActions = []string{"5", "6", "7"}

// StripCode removes all that would run at whoever opens the project, and reports whether any of it was in use.
func (p *Project) StripCode() bool { return stripCode(p.doc.Root()) }

func stripCode(root *etree.Element) (found bool) {
	for _, e := range descendants(root) {
		switch tagOf(e) {
		case "pythonCode":
			found = found || strings.TrimSpace(e.Text()) != ""
			slot{element: e}.set("")
		case "editforminitcode":
			// QGIS fills this with an example, which does nothing.
			if !isExample(e.Text()) {
				slot{element: e}.set("")
			}
		case "editforminit":
			found = found || e.Text() != ""
			slot{element: e}.set("")
		case "editforminitcodesource":
			if e.Text() != "0" {
				slot{element: e}.set("0")
				child(e.Parent(), "editforminitfilepath").set("")
			}
		case "actionsetting", "attributeEditorQmlElement":
			if e.Tag != "actionsetting" || !slices.Contains(urlActions, e.SelectAttrValue("type", "")) {
				found = true
				remove(e)
			}
		}
	}
	return found
}

var (
	pythonRemarks = lazy.Regexp(`(?s)""".*?"""|#[^\n]*|\s+`)
	exampleCode   = lazy.Regexp(`^(from[\w.]+importQWidgetdefmy_form_open\(dialog,layer,feature\):` +
		`geom=feature\.geometry\(\)control=dialog\.findChild\(QWidget,"MyLineEdit"\))?$`)
)

func isExample(code string) bool {
	return exampleCode().MatchString(pythonRemarks().ReplaceAllString(code, ""))
}
