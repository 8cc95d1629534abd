// Package s3 is the box that is a prefix in an S3 bucket, at any provider.
package s3

import (
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/satchel-sync/satchel/internal/box/layout"
	"github.com/satchel-sync/satchel/internal/box/link"
	"github.com/satchel-sync/satchel/transport"
)

// Options override the AWS_* variables and the files in ~/.aws.
type Options struct {
	// Endpoint is the URL of a service other than Amazon's.
	Endpoint string
	// Profile names the credentials in ~/.aws.
	Profile string
	// InstanceCredentials takes the role of the machine or container. Nothing
	// contacts a metadata address without it.
	InstanceCredentials bool
	// CAFile holds further authorities to trust, as PEM.
	CAFile string
	// LimitRate is the most bytes a second, unless it is 0.
	LimitRate int64
}

type box struct {
	*connection
	// prefix is empty, or ends in a slash.
	bucket, prefix, address string
	toldOfVersions          atomic.Bool
}

// Open returns the box at s3://bucket/prefix. It makes no request.
func Open(address string, opts Options) (transport.Remote, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	bucket, prefix, _ := strings.Cut(rest, "/")
	// The address is not quoted, since someone may have put a key in it.
	if !strings.EqualFold(scheme, "s3") || bucket == "" || strings.ContainsAny(bucket, ":@") {
		return nil, errors.New("write a bucket as s3://BUCKET/PREFIX; " +
			"its server goes in AWS_ENDPOINT_URL, and its keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("%w; check the name after s3://", err)
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		if err := layout.Check(prefix); err != nil {
			return nil, err
		}
		prefix += "/"
	}
	c, err := connect(opts)
	if err != nil {
		return nil, err
	}
	address = fmt.Sprintf("s3://%s at %s", strings.TrimSuffix(bucket+"/"+prefix, "/"), c.client.Load().EndpointURL().Host)
	return &box{connection: c, bucket: bucket, prefix: prefix, address: address}, nil
}

func (b *box) Address() string { return b.address }

func (b *box) List(ctx context.Context, folder string) (entries []transport.Entry, _ error) {
	if folder != "" {
		folder += "/"
	}
	err := b.each(ctx, minio.ListObjectsOptions{Prefix: b.prefix + folder, Recursive: true}, func(o minio.ObjectInfo) {
		if name := strings.TrimPrefix(o.Key, b.prefix); layout.Listed(name) {
			entries = append(entries, transport.Entry{Name: name, Size: o.Size})
		}
	})
	if err != nil {
		return nil, b.failure(ctx, "list "+folder+"*", err)
	}
	return entries, nil
}

func (b *box) each(ctx context.Context, which minio.ListObjectsOptions, fn func(minio.ObjectInfo)) error {
	return b.request(func(core minio.Core) error {
		for o := range core.ListObjectsIter(ctx, b.bucket, which) {
			if o.Err != nil {
				return o.Err
			}
			fn(o)
		}
		// The listing ends without a word if it is cancelled between pages.
		return ctx.Err()
	})
}

func (b *box) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	var opts minio.GetObjectOptions
	if err := errors.Join(layout.Check(name), opts.SetRange(offset, offset+length-1)); err != nil {
		return nil, err
	}
	var body io.ReadCloser
	err := b.request(func(core minio.Core) (err error) {
		body, _, _, err = core.GetObject(ctx, b.bucket, b.prefix+name, opts)
		return err
	})
	if minio.ToErrorResponse(err).Code == "AccessDenied" && b.isGone(ctx, name) {
		return nil, fmt.Errorf("%s: cannot read %s: %w", b.address, name, fs.ErrNotExist)
	}
	if err != nil {
		return nil, b.failure(ctx, "read "+name, err)
	}
	return link.Body(ctx, b.address, body), nil
}

// isGone reports whether a listing lacks an object. Amazon says that one is missing only to those who may list the whole bucket.
func (b *box) isGone(ctx context.Context, name string) bool {
	gone := true
	err := b.each(ctx, minio.ListObjectsOptions{Prefix: b.prefix + name}, func(o minio.ObjectInfo) {
		gone = gone && o.Key != b.prefix+name
	})
	return gone && err == nil
}

// Put makes one request. Multipart uploads cannot go below 5 MiB a part, which a bad link may never carry.
func (b *box) Put(ctx context.Context, name string, content *io.SectionReader) error {
	md, sha := md5.New(), sha256.New()
	if err := errors.Join(layout.Check(name), link.Digest(io.MultiWriter(md, sha), content)); err != nil {
		return err
	}
	md5Sum := base64.StdEncoding.EncodeToString(md.Sum(nil))
	shaSum := hex.EncodeToString(sha.Sum(nil))
	opts := minio.PutObjectOptions{DisableContentSha256: true}
	return b.failure(ctx, "write "+name, b.request(func(core minio.Core) error {
		_, err := core.PutObject(ctx, b.bucket, b.prefix+name, link.Rewound(content), content.Size(), md5Sum, shaSum, opts)
		return err
	}))
}

func (b *box) Delete(ctx context.Context, name string) error {
	if err := layout.Check(name); err != nil {
		return err
	}
	err := b.remove(ctx, name, "")
	// Google answers so for a key that is gone already.
	if e := minio.ToErrorResponse(err); e.StatusCode == http.StatusNotFound && e.Code != "NoSuchBucket" {
		return nil
	}
	if err == nil && b.keepsVersions.Load() {
		// The bundle is out of the box in any case, and the bucket's owner may want its versions kept.
		if err := b.removeVersions(ctx, name); err != nil && !b.toldOfVersions.Swap(true) {
			slog.InfoContext(ctx, "the bucket keeps deleted bundles as versions; "+
				"allow s3:ListBucketVersions and s3:DeleteObjectVersion, or add a lifecycle rule",
				"error", b.failure(ctx, "free "+name, err))
		}
	}
	return b.failure(ctx, "delete "+name, err)
}

func (b *box) remove(ctx context.Context, name, version string) error {
	return b.request(func(core minio.Core) error {
		return core.RemoveObject(ctx, b.bucket, b.prefix+name, minio.RemoveObjectOptions{VersionID: version})
	})
}

// removeVersions frees the room of a deleted object. The marker that hides the versions goes last.
func (b *box) removeVersions(ctx context.Context, name string) error {
	var versions, markers []string
	err := b.each(ctx, minio.ListObjectsOptions{Prefix: b.prefix + name, WithVersions: true}, func(o minio.ObjectInfo) {
		switch {
		case o.Key != b.prefix+name:
		case o.IsDeleteMarker:
			markers = append(markers, o.VersionID)
		case !o.IsLatest: // one that is the latest has been put since
			versions = append(versions, o.VersionID)
		}
	})
	for _, version := range append(versions, markers...) {
		if err == nil {
			err = b.remove(ctx, name, version)
		}
	}
	return err
}

// failure explains the error of a request, with advice, or marks it as worth another try. It returns nil for nil.
func (b *box) failure(ctx context.Context, action string, err error) error {
	if err == nil || errors.Is(err, ErrNoCredentials) {
		return err
	}
	e, answered := errors.AsType[minio.ErrorResponse](err)
	if !answered || e.StatusCode == 0 {
		return link.Failure(ctx, b.address, err)
	}
	advice := "check the endpoint and the region"
	if e.Region != "" {
		advice = fmt.Sprintf("the bucket's region is %q; check the endpoint and AWS_REGION", e.Region)
	}
	switch e.Code {
	case "NoSuchKey", "InvalidRange": // the second means that a shorter file has taken its place
		return fmt.Errorf("%s: cannot %s: %w", b.address, action, fs.ErrNotExist)
	case "NoSuchBucket":
		advice = "check its name, or make it"
	case "AccessDenied":
		advice = "check the bucket's policy for these credentials"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken":
		advice = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile"
	case "RequestTimeTooSkewed":
		advice = "set this machine's clock"
	case "RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch":
		// The upload was cut short or changed on the way, so another try may succeed.
		e.StatusCode = http.StatusRequestTimeout
	}
	err = fmt.Errorf("%s: cannot %s: %s (%s)", b.address, action, strings.TrimSuffix(e.Message, "."), e.Code)
	if link.Temporary(e.StatusCode) {
		return link.Interrupted(err)
	}
	return fmt.Errorf("%w; %s", err, advice)
}
