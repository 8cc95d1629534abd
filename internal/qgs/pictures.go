package qgs

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/satchel-sync/satchel/internal/system/lazy"
)

var (
	// pictureOptions are the options of symbols and labels that can name a file.
	pictureOptions = []string{"name", "svgFile", "imageFile", "lineImageFile"}
	// pictureAttrs are the attributes that can, in layouts, labels, annotations and legends.
	pictureAttrs = []string{"file", "shapeSVGFile", "legendPlaceholderImage", "path", "htmlfile", "designerForm"}
	// pictureTags are the elements that can, for forms and for decorations of the map.
	pictureTags = []string{"editform", "ImagePath", "SvgPath"}

	pictureName = lazy.Regexp(`(?i)\.(svg|png|jpe?g|gif|bmp|tiff?|webp|ui|html?)$`)
)

// Pictures calls visit with the path of each file that the project uses other than as a layer: symbols, images in
// layouts, and designed forms. The paths have slashes. What visit returns takes the path's place.
func (p *Project) Pictures(visit func(path string) string) {
	for _, e := range descendants(p.doc.Root()) {
		for _, s := range pictureSlots(e) {
			text := s.get()
			if !pictureName().MatchString(text) || onlineAddress().MatchString(text) || strings.HasPrefix(text, "attachment:") {
				continue
			}
			// This starts a path among QGIS's own resources.
			if !strings.HasPrefix(text, ":") {
				s.set(visit(strings.ReplaceAll(text, `\`, "/")))
			}
		}
	}
}

func pictureSlots(e *etree.Element) (found []slot) {
	switch {
	case e.Tag == "Option" && slices.Contains(pictureOptions, e.SelectAttrValue("name", "")):
		return []slot{{element: e, attr: "value"}}
	case e.Tag == "prop" && slices.Contains(pictureOptions, e.SelectAttrValue("k", "")):
		return []slot{{element: e, attr: "v"}}
	case slices.Contains(pictureTags, tagOf(e)):
		return []slot{{element: e}}
	}
	for _, a := range e.Attr {
		if slices.Contains(pictureAttrs, a.Key) {
			found = append(found, slot{element: e, attr: a.Key})
		}
	}
	return found
}
