package layout

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/satchel-sync/satchel/transport"
)

// ParityOf returns the name of a bundle's side file. It does not start with the bundle's own, so `cat NAME.satchel.*` passes over it.
func ParityOf(bundle string) string {
	return strings.TrimSuffix(bundle, path.Ext(bundle)) + paritySuffix
}

const paritySuffix = ".parity"

// IsParity reports whether a name is that of a side file, or of a part of one.
func IsParity(name string) bool { return hasSuffix(name, paritySuffix) }

// Survey is what a drive tells beyond the listing that every box gives. It travels in the context of List, so that it
// passes through a box that wraps a folder.
type Survey struct {
	// Drive is nil unless the box is one. Side files go to and from it directly, so a wrapper sees only bundles.
	Drive transport.Box
	// Files has the side files too.
	Files map[string]File
}

// File is one on a drive.
type File struct {
	Size     int64
	Modified time.Time
}

type surveyKey struct{}

// Surveying returns a context in which a drive's listing fills in the survey.
func Surveying(ctx context.Context, s *Survey) context.Context {
	return context.WithValue(ctx, surveyKey{}, s)
}

// Tell gives the survey that ctx asks for, if it asks for one.
func Tell(ctx context.Context, drive transport.Box, files map[string]File) {
	if s, ok := ctx.Value(surveyKey{}).(*Survey); ok {
		s.Drive, s.Files = drive, files
	}
}
