package gpkg

import (
	"strings"
	"testing"

	"github.com/satchel-sync/satchel/internal/wire"
)

// A blob is a geometry that can be written again, or else travels as it is.
func FuzzBlob(f *testing.F) {
	line := "\x01\x02\x00\x00\x00\x02\x00\x00\x00" + strings.Repeat("\x00\x00\x00\x00\x00\x00\xf0\x3f", 4)
	f.Add([]byte("GP\x00\x01\xe6\x10\x00\x00" + line))
	f.Add([]byte("GP\x00\x02\x00\x00\x10\xe6" + strings.Repeat("\x00", 32) + line))
	f.Fuzz(func(t *testing.T, blob []byte) {
		var buffer []byte
		blobBox(blob)
		v := geometryValue(blob, &buffer)
		if v.Kind != wire.Geometry {
			if v.Data != string(blob) {
				t.Errorf("%x became %x", blob, v.Data)
			}
			return
		}
		again, _, err := appendBlob(nil, v.Data, 4326)
		if err != nil || geometryValue(again, &buffer).Data != v.Data {
			t.Errorf("%x came back as %x, %v", blob, again, err)
		}
	})
}
