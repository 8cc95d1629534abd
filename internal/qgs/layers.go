package qgs

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Layer is one of a project's layers.
type Layer struct {
	ID, Name string
	Source   Source
	element  *etree.Element
}

// Layers returns the project's layers.
func (p *Project) Layers() (layers []Layer) {
	for _, e := range p.doc.Root().FindElements("projectlayers/maplayer") {
		l := Layer{ID: cmp.Or(child(e, "id").get(), e.SelectAttrValue("id", "")), element: e}
		l.Name = cmp.Or(child(e, "layername").get(), l.ID)
		provider := child(e, "provider").get()
		if provider == "" && e.SelectAttrValue("type", "") == "vector-tile" {
			provider = "vectortile"
		}
		l.Source = ParseSource(provider, child(e, "datasource").get())
		if e.SelectAttrValue("embedded", "") == "1" {
			l.Source.Kind = Foreign
		}
		layers = append(layers, l)
	}
	return layers
}

// Shape returns the type of geometry that QGIS found in the layer, or "".
func (l Layer) Shape() string {
	shape := l.element.SelectAttrValue("wkbType", "")
	if strings.HasPrefix(shape, "Unknown") || shape == "NoGeometry" {
		return ""
	}
	return strings.Replace(shape, "25D", "Z", 1)
}

// mention is a place outside a layer's own element that names the layer and repeats its source.
type mention struct{ id, name, source, provider slot }

// mentionNames has, for each kind of mention, the names of its id, name, source and provider. They are attributes of
// an element with that tag, or options in a list of them.
var mentionNames = map[string][][4]string{
	"layer-tree-layer": {{"id", "name", "source", "providerKey"}},
	"relation":         {{"layerId", "layerName", "dataSource", "providerKey"}},
	"Layer":            {{"", "name", "source", "provider"}},
	"LayerStyle":       {{"layerid", "name", "source", "provider"}},
	"layer":            {{"layer", "name", "source", "provider"}},
	"Atlas":            {{"coverageLayer", "coverageLayerName", "coverageLayerSource", "coverageLayerProvider"}},
	"Section":          {{"coverageLayer", "coverageLayerName", "coverageLayerSource", "coverageLayerProvider"}},
	"LayoutMultiFrame": {{"vectorLayer", "vectorLayerName", "vectorLayerSource", "vectorLayerProvider"}},
	"Option": {
		{"Layer", "LayerName", "LayerSource", "LayerProviderName"},
		{"ReferencedLayerId", "ReferencedLayerName", "ReferencedLayerDataSource", "ReferencedLayerProviderKey"},
	},
}

func (p *Project) mentions() (found []mention) {
	for _, e := range descendants(p.doc.Root()) {
		at := func(name string) slot {
			if e.Tag == "Option" {
				return option(e, name)
			}
			return slot{element: e, attr: name}
		}
		for _, names := range mentionNames[e.Tag] {
			m := mention{id: at(names[0]), name: at(names[1]), source: at(names[2]), provider: at(names[3])}
			if m.source.get() != "" || m.id.get() != "" {
				found = append(found, m)
			}
		}
	}
	return found
}

// layer returns the id of the layer that is meant, or "". A style that was copied from another project has a stale id,
// and QGIS then goes by the source.
func (m mention) layer(layers []Layer) string {
	if id := m.id.get(); slices.ContainsFunc(layers, func(l Layer) bool { return l.ID == id }) {
		return id
	}
	s := ParseSource(m.provider.get(), m.source.get())
	for _, l := range layers {
		sameTable := l.Source.Schema == s.Schema && l.Source.Table == s.Table && path.Base(l.Source.Path) == path.Base(s.Path)
		if l.Source.Kind == s.Kind && s.Table+s.Path != "" && sameTable {
			return l.ID
		}
	}
	return ""
}

// Point gives layers, by their ids, new sources, in every place that names one. Any other mention gets its layer's
// present source in place of a stale one, or none if the project lacks its layer.
func (p *Project) Point(sources map[string]Source) {
	layers := p.Layers()
	now := map[string]Source{}
	replaced := map[string]string{}
	for _, l := range layers {
		now[l.ID] = l.Source
		if s, ok := sources[l.ID]; ok {
			now[l.ID] = s
			replaced[l.Source.Text] = s.Text
		}
	}
	for _, m := range p.mentions() {
		s := now[m.layer(layers)]
		// The tree has online sources in a spelling of its own.
		if s.Kind == Online {
			continue
		}
		if m.source.get() != "" && s.Provider != "vectortile" {
			m.provider.set(s.Provider)
		}
		if m.source.get() != "" {
			m.source.set(s.Text)
		}
	}
	// Plugins keep copies of sources among a layer's properties.
	for _, e := range p.tagged("Option", "property") {
		value := slot{element: e, attr: "value"}
		if text, ok := replaced[value.get()]; ok && strings.Contains(value.get(), "=") {
			value.set(text)
		}
	}
	for _, l := range layers {
		if s, ok := sources[l.ID]; ok {
			child(l.element, "datasource").set(s.Text)
			child(l.element, "provider").set(s.Provider)
		}
	}
}

// MakeRelative has QGIS find the project's files beside it, and save their paths that way.
func (p *Project) MakeRelative() {
	root := p.doc.Root()
	slot{element: property(property(root.SelectElement("properties"), "Paths"), "Absolute")}.set("false")
	slot{element: root.SelectElement("homePath"), attr: "path"}.set("")
}
