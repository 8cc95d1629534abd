package demo

import (
	"context"
	"errors"

	"github.com/satchel-sync/satchel/internal/store/gpkg"
	"github.com/satchel-sync/satchel/internal/testkit/sample"
)

// prepare makes central's GeoPackage at path.
func prepare(ctx context.Context, source, path string) error {
	if source == "" {
		return sample.Wells(ctx, path)
	}
	s, err := gpkg.Open(source)
	if err != nil {
		return err
	}
	return errors.Join(s.CopyTo(path), s.Close())
}
