package relay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel-sync/satchel/internal/box/courier"
	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/system/disk"
	"github.com/satchel-sync/satchel/transport/dir"
	"github.com/satchel-sync/satchel/transport/s3"
)

// Places are a relay's boxes as a person writes them.
type Places struct {
	// From is the units' side, and To is central's.
	From, To []string
	// MaxSize, unless 0, is the most bytes in one file.
	MaxSize int64
	S3      s3.Options
}

// Boxes opens no box, since a drive may be away and a link down.
func (r *Relay) Boxes(p Places) (boxes []*Box, err error) {
	var spots []string
	for i, place := range slices.Concat(p.From, p.To) {
		b := &Box{Gives: layout.Up}
		if i >= len(p.From) {
			b.Gives = layout.Down
		}
		var spot string
		switch scheme, _, isURL := strings.Cut(strings.ToLower(place), "://"); {
		case place == "":
			err = errors.New("a box is empty; name a folder or s3://BUCKET/PREFIX")
		case !isURL:
			spot, err = r.drive(b, place, p.MaxSize)
		case scheme == "s3":
			spot, err = r.bucket(b, place, p)
		case scheme == "https" || scheme == "http":
			err = errors.New("a relay has no key, so it cannot call a server; use a folder or a bucket, or give --listen and let the nodes call the relay")
		default:
			// The rest of the URL can hold a password.
			err = fmt.Errorf("a relay cannot use a box at %s://; name a folder or s3://BUCKET/PREFIX", scheme)
		}
		if err != nil {
			return nil, err
		}
		// A box is listed with all that is below it.
		if j := slices.IndexFunc(spots, func(o string) bool { return inside(o, spot) || inside(spot, o) }); j >= 0 {
			return nil, fmt.Errorf("the boxes %s and %s overlap; name each once, and none inside another", boxes[j].Name, b.Name)
		}
		boxes, spots = append(boxes, b), append(spots, spot)
	}
	return boxes, nil
}

func inside(inner, outer string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if real, failure := filepath.EvalSymlinks(path); failure == nil {
		path = real
	}
	return filepath.ToSlash(path), err
}

func (r *Relay) drive(b *Box, path string, maxSize int64) (spot string, err error) {
	own, err := realPath(r.dir)
	if err != nil {
		return "", err
	}
	if spot, err = realPath(path); inside(own, spot) || inside(spot, own) {
		return "", fmt.Errorf("the box %s overlaps the relay's own folder, %s; put that elsewhere with -C", path, r.dir)
	}
	b.Name, b.Open = path, func(context.Context) (*courier.Courier, string, error) {
		box, err := dir.Open(path)
		if err != nil {
			return nil, "", err
		}
		c := courier.New(box, string(r.spool))
		c.MaxSize = cmp.Or(maxSize, c.MaxSize)
		return c, driveID(path, spot), nil
	}
	return spot, err
}

// markFile tells one stick from the next. A copy that is missing from the same stick was taken, and one that is missing from another is due.
const markFile = ".satchel-drive"

// driveID falls back on the path for a drive that cannot be written to, and so gets no copies.
func driveID(path, spot string) string {
	name := filepath.Join(path, markFile)
	mark, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		mark = []byte(rand.Text())
		err = disk.Write(name, 0o666, bytes.NewReader(mark))
	}
	if err != nil {
		mark = nil
	}
	return disk.Hashed(spot + string(mark))
}

func (r *Relay) bucket(b *Box, place string, p Places) (spot string, err error) {
	place, query, _ := strings.Cut(place, "?")
	options, err := url.ParseQuery(query)
	p.S3.Endpoint, p.S3.Profile = cmp.Or(options.Get("endpoint"), p.S3.Endpoint), cmp.Or(options.Get("profile"), p.S3.Profile)
	delete(options, "endpoint")
	if delete(options, "profile"); err != nil || len(options) > 0 {
		return "", errors.New("only endpoint and profile can follow a bucket, as in s3://survey/sync?profile=ship")
	}
	box, err := s3.Open(place, p.S3)
	if err != nil {
		return "", err
	}
	c := courier.New(box, string(r.spool))
	c.MaxSize, c.URL = cmp.Or(p.MaxSize, c.MaxSize), courier.URLOf(place)
	b.Name, b.URL, b.Open = box.Address(), c.URL, func(context.Context) (*courier.Courier, string, error) {
		return c, disk.Hashed(box.Address()), nil
	}
	_, host, _ := strings.Cut(box.Address(), " at ")
	return host + " " + c.URL, nil
}
