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
	"github.com/satchel-sync/satchel/internal/box/sticks"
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
	// Parity is as in [courier.Courier], except that 0 is the default.
	Parity int
	S3     s3.Options
}

// Boxes returns the boxes at the places, and refuses any two that overlap. It does not try to reach
// them, since a drive may be away and a link down.
func (r *Relay) Boxes(p Places) ([]*Box, error) {
	var boxes []*Box
	var roots []string
	for i, place := range slices.Concat(p.From, p.To) {
		b, root, err := r.box(place, p)
		if err != nil {
			return nil, err
		}
		b.Gives = layout.Up
		if i >= len(p.From) {
			b.Gives = layout.Down
		}
		// A listing covers all that is below a box, so one inside another would be visited as both.
		overlaps := func(other string) bool { return overlap(root, other) }
		if j := slices.IndexFunc(roots, overlaps); j >= 0 {
			return nil, fmt.Errorf("the boxes %s and %s overlap; name each once, and none inside another", boxes[j].Name, b.Name)
		}
		boxes = append(boxes, b)
		roots = append(roots, root)
	}
	return boxes, nil
}

// box returns the box at one place, and its root: one spelling of the place, for comparing it with others.
func (r *Relay) box(place string, p Places) (b *Box, root string, err error) {
	scheme, _, isURL := strings.Cut(strings.ToLower(place), "://")
	switch {
	case place == "":
		return nil, "", errors.New("a box is empty; name a folder or s3://BUCKET/PREFIX")
	case !isURL:
		return r.drive(place, p)
	case scheme == "s3":
		return r.bucket(place, p)
	case scheme == "https" || scheme == "http":
		return nil, "", errors.New("a relay has no key, so it cannot call a server; " +
			"use a folder or a bucket, or give --listen and let the nodes call the relay")
	}
	// Only the scheme is quoted, since the rest of the URL can hold a password.
	return nil, "", fmt.Errorf("a relay cannot use a box at %s://; name a folder or s3://BUCKET/PREFIX", scheme)
}

// overlap reports whether two paths are the same, or one is inside the other.
func overlap(a, b string) bool { return inside(a, b) || inside(b, a) }

func inside(inner, outer string) bool {
	return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
}

// realPath makes a path absolute, with forward slashes. It follows links if the path exists.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if real, failure := filepath.EvalSymlinks(path); failure == nil {
		path = real
	}
	return filepath.ToSlash(path), err
}

func (r *Relay) drive(path string, p Places) (b *Box, root string, err error) {
	own, err := realPath(r.dir)
	if err != nil {
		return nil, "", err
	}
	root, err = realPath(path)
	if overlap(own, root) {
		return nil, "", fmt.Errorf("the box %s overlaps the relay's own folder, %s; put that elsewhere with -C", path, r.dir)
	}
	open := func(context.Context) (*courier.Courier, string, error) {
		box, err := dir.Open(path)
		if err = cmp.Or(err, sticks.CheckPlugged(path, r.spool)); err != nil {
			return nil, "", err
		}
		c := courier.New(box, string(r.spool))
		c.MaxSize = cmp.Or(p.MaxSize, c.MaxSize)
		c.Parity = cmp.Or(p.Parity, c.Parity)
		return c, driveID(path, root), nil
	}
	return &Box{Name: path, Open: open}, root, err
}

// markFile holds a random text that tells one stick from the next in the same place. A copy that is
// missing from the same stick has been collected, while another stick has yet to get one.
const markFile = ".satchel-drive"

// driveID returns the id of the drive that is at path now, and marks the drive if it is new. A drive
// that cannot be written to is known by its place alone, which does no harm since it gets no copies.
func driveID(path, root string) string {
	name := filepath.Join(path, markFile)
	mark, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		mark = []byte(rand.Text())
		err = disk.Write(name, 0o666, bytes.NewReader(mark))
	}
	if err != nil {
		mark = nil
	}
	return disk.Hashed(root + string(mark))
}

func (r *Relay) bucket(place string, p Places) (b *Box, root string, err error) {
	place, query, _ := strings.Cut(place, "?")
	options, err := url.ParseQuery(query)
	p.S3.Endpoint = cmp.Or(options.Get("endpoint"), p.S3.Endpoint)
	p.S3.Profile = cmp.Or(options.Get("profile"), p.S3.Profile)
	delete(options, "endpoint")
	delete(options, "profile")
	if err != nil || len(options) > 0 {
		return nil, "", errors.New("only endpoint and profile can follow a bucket, as in s3://survey/sync?profile=ship")
	}
	box, err := s3.Open(place, p.S3)
	if err != nil {
		return nil, "", err
	}
	c := courier.New(box, string(r.spool))
	c.MaxSize = cmp.Or(p.MaxSize, c.MaxSize)
	c.URL = courier.URLOf(place)
	open := func(context.Context) (*courier.Courier, string, error) {
		return c, disk.Hashed(box.Address()), nil
	}
	// Buckets of one name on two servers do not overlap.
	_, host, _ := strings.Cut(box.Address(), " at ")
	return &Box{Name: box.Address(), URL: c.URL, Open: open}, host + " " + c.URL, nil
}
