package protocol

import (
	"slices"

	"github.com/satchel-sync/satchel/internal/wire"
)

// ReadSheets reads the sheets that follow a question or a reply. It reports false, and keeps nothing, if they are over
// the limit.
func ReadSheets(in *Stream) (sheets []*wire.Sheet, fits bool) {
	const sheetWeight, columnWeight = 256, 512
	weight := 0
	Each(in, func(s *wire.Sheet) error {
		if weight += sheetWeight + columnWeight*len(s.Columns); weight <= mostWeight {
			sheets = append(sheets, s)
		}
		Each(in, func(b *wire.Block) error {
			for _, c := range b.Changes {
				if weight += c.New.Weight(); weight <= mostWeight {
					s.Rows = append(s.Rows, c.New)
				}
			}
			return nil
		})
		return nil
	})
	if weight > mostWeight {
		return nil, false
	}
	return sheets, true
}

// mostWeight leaves room for the sheets themselves, which their senders do not count.
const mostWeight = wire.MaxSheets + 4<<20

// WellFormed reports whether the rows of some sheets have the cells that those say.
func WellFormed(sheets []*wire.Sheet) bool {
	return !slices.ContainsFunc(sheets, func(s *wire.Sheet) bool {
		return len(s.Columns) > wire.MaxColumns || slices.ContainsFunc(s.Rows, func(row wire.Row) bool {
			return len(row) == 0 || s.Layer == 0 && len(row) != len(s.Columns)
		})
	})
}

// WriteSheets adds sheets to a bundle. Their rows are no changes, and are not counted as such.
func (o *Output) WriteSheets(sheets []*wire.Sheet) {
	for _, s := range sheets {
		s.Sections(o.emit)
	}
}
