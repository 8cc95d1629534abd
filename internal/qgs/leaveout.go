package qgs

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// entries are the elements that exist only for the sake of the layer or the relation whose id they have.
var entries = []string{
	"layer-tree-layer", "item", "layer-setting", "layer", "Layer", "LayerStyle", "value", "join", "relation",
	"checked-legend-nodes", "expanded-legend-nodes", "legendlayerfile", "attributeEditorRelation", "widget",
}

// LeaveOut removes layers, the virtual layers that are made of them, and all that refers to any of those. It returns
// the names of the virtual layers.
func (p *Project) LeaveOut(ids []string) (dependents []string) {
	if len(ids) == 0 {
		return nil
	}
	layers := p.Layers()
	gone := withDependents(layers, ids)
	for _, m := range p.mentions() {
		if id := m.layer(layers); gone[id] {
			m.id.set(id)
			m.name.set("")
			m.source.set("")
			m.provider.set("")
		}
	}
	for _, l := range layers {
		if gone[l.ID] {
			remove(l.element)
			p.forgetJoined(l)
		}
		if gone[l.ID] && !slices.Contains(ids, l.ID) {
			dependents = append(dependents, l.Name)
		}
	}
	maps.Copy(gone, p.brokenRelations(gone))
	for _, widget := range p.tagged("editWidget") {
		options := widget.FindElement("config/Option")
		if gone[option(options, "Layer").get()] || gone[option(options, "ReferencedLayerId").get()] ||
			gone[option(options, "Relation").get()] {
			// The field then shows the value that is stored.
			widget.CreateAttr("type", "TextEdit")
			widget.SelectElement("config").Child = nil
		}
	}
	for _, e := range descendants(p.doc.Root()) {
		forget(e, gone)
	}
	return dependents
}

// LeaveOutEmbedded removes the groups that are borrowed from other projects, and returns their names.
func (p *Project) LeaveOutEmbedded() (names []string) {
	for _, group := range p.tagged("layer-tree-group", "legendgroup") {
		properties := group.SelectElement("customproperties")
		marked := properties != nil && properties.FindElement(".//Option[@name='embedded'][@value='1']") != nil
		if marked || group.SelectAttrValue("embedded", "") == "1" {
			names = append(names, group.SelectAttrValue("name", ""))
			remove(group)
		}
	}
	return names
}

// fieldEntries are the elements of a layer that are about one field.
var fieldEntries = []string{"field", "alias", "default", "constraint", "policy", "column", "attributeEditorField"}

// forgetJoined removes from other layers the fields that they had from a join to l. A style that draws by those goes
// too, since its categories hold their values.
func (p *Project) forgetJoined(l Layer) {
	for _, join := range p.tagged("join") {
		owner := join.Parent().Parent()
		if join.SelectAttrValue("joinLayerId", "") != l.ID || owner == nil {
			continue
		}
		prefix := l.Name + "_"
		if join.SelectAttrValue("hasCustomPrefix", "") == "1" {
			prefix = join.SelectAttrValue("customPrefix", "")
		}
		for _, e := range descendants(owner) {
			name := e.SelectAttrValue("field", e.SelectAttrValue("name", ""))
			isField := slices.Contains(fieldEntries, e.Tag) && prefix != "" && strings.HasPrefix(name, prefix)
			if isField || (e.Tag == "renderer-v2" || e.Tag == "labeling") && drawsBy(e, prefix) {
				remove(e)
			}
		}
	}
}

// drawsBy reports whether a renderer or a labelling may use a field whose name starts with prefix.
func drawsBy(style *etree.Element, prefix string) bool {
	return slices.ContainsFunc(descendants(style), func(e *etree.Element) bool {
		text := e.SelectAttrValue("attr", "") + e.SelectAttrValue("filter", "") + e.SelectAttrValue("fieldName", "")
		return text != "" && strings.Contains(text, prefix)
	})
}

// withDependents returns ids as a set, with the virtual layers that need any of them.
func withDependents(layers []Layer, ids []string) map[string]bool {
	gone := map[string]bool{}
	for _, id := range ids {
		gone[id] = id != ""
	}
	for grew := true; grew; {
		grew = false
		for _, l := range layers {
			if l.Source.Provider == "virtual" && !gone[l.ID] && l.needsAny(gone) {
				gone[l.ID] = true
				grew = true
			}
		}
	}
	return gone
}

func (l Layer) needsAny(ids map[string]bool) bool {
	query, _ := url.ParseQuery(strings.TrimPrefix(l.Source.Text, "?")) // what can be read is enough
	needs := query["layer_ref"]
	for _, e := range l.element.FindElements("layerDependencies/layer") {
		needs = append(needs, e.SelectAttrValue("id", ""))
	}
	return slices.ContainsFunc(needs, func(need string) bool {
		id, _, _ := strings.Cut(need, ":")
		return ids[id]
	})
}

// brokenRelations returns the ids of the relations that lose a layer. A polymorphic one loses only that parent.
func (p *Project) brokenRelations(layers map[string]bool) map[string]bool {
	broken := map[string]bool{}
	for _, r := range p.tagged("relation") {
		id := r.SelectAttrValue("id", "")
		lostChild := layers[r.SelectAttrValue("referencingLayer", "")]
		broken[id] = broken[id] || id != "" && (lostChild || layers[r.SelectAttrValue("referencedLayer", "")])
		parents := slot{element: r, attr: "referencedLayerIds"}
		kept := slices.DeleteFunc(strings.Split(parents.get(), ","), func(parent string) bool {
			// This is how QGIS names the relation that it makes for each parent.
			broken[id+"_"+parent] = lostChild || layers[parent]
			return layers[parent]
		})
		parents.set(strings.Join(kept, ","))
	}
	return broken
}

// forget removes e if it is an entry for one of the ids, and otherwise empties whatever in it holds one.
func forget(e *etree.Element, ids map[string]bool) {
	for _, s := range slots(e) {
		switch {
		case !ids[s.get()]:
		case slices.Contains(entries, e.Tag):
			removeWithEmptied(e)
			return
		default:
			s.set("")
		}
	}
}

// removeWithEmptied removes an entry, and the groups of the legend that it leaves empty.
func removeWithEmptied(e *etree.Element) {
	parent := e.Parent()
	remove(e)
	if parent == nil {
		return
	}
	isGroup := slices.Contains([]string{"filegroup", "legendlayer", "legendgroup"}, parent.Tag) ||
		parent.Tag == "layer-tree-group" && parent.SelectAttrValue("name", "") != ""
	hasContent := slices.ContainsFunc(parent.ChildElements(), func(c *etree.Element) bool { return c.Tag != "customproperties" })
	if isGroup && !hasContent {
		removeWithEmptied(parent)
	}
}
