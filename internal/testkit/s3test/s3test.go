// Package s3test gives tests buckets on the MinIO that scripts/minio starts, or else on gofakes3.
package s3test

import (
	"context"
	"crypto/rand"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Bucket is a new bucket that lasts as long as its test.
type Bucket struct {
	Name, Host, Key, Secret string
	Client                  *minio.Client
}

// Real reports whether the server is MinIO.
func Real() bool { return os.Getenv("SATCHEL_TEST_S3") != "" }

// fake starts one gofakes3 for the whole process, and returns its URL with a login.
var fake = sync.OnceValue(func() string {
	server := httptest.NewServer(gofakes3.New(s3mem.New()).Server())
	return strings.Replace(server.URL, "//", "//fake:fake-secret@", 1)
})

// New makes a bucket.
func New(t testing.TB) Bucket {
	t.Helper()
	server := os.Getenv("SATCHEL_TEST_S3")
	if !Real() {
		server = fake()
	}
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal("SATCHEL_TEST_S3 is not a URL")
	}
	b := Bucket{Name: "test-" + strings.ToLower(rand.Text()[:12]), Host: u.Host, Key: u.User.Username()}
	b.Secret, _ = u.User.Password()
	b.Client, err = minio.New(u.Host, &minio.Options{Creds: credentials.NewStaticV4(b.Key, b.Secret, "")})
	if err == nil {
		err = b.Client.MakeBucket(t.Context(), b.Name, minio.MakeBucketOptions{})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A failure does not matter, since the server is thrown away too.
		_ = b.Client.RemoveBucketWithOptions(context.Background(), b.Name, minio.RemoveBucketOptions{ForceDelete: true})
	})
	return b
}

// URL is the box in the bucket.
func (b Bucket) URL() string { return "s3://" + b.Name + "/sync" }

// Env is the environment that leads to the bucket, by way of host.
func (b Bucket) Env(host string) []string {
	return []string{"AWS_ENDPOINT_URL=http://" + host, "AWS_ACCESS_KEY_ID=" + b.Key, "AWS_SECRET_ACCESS_KEY=" + b.Secret}
}

// Keys lists the objects.
func (b Bucket) Keys(t testing.TB) (keys []string) {
	t.Helper()
	for o := range b.Client.ListObjectsIter(t.Context(), b.Name, minio.ListObjectsOptions{Recursive: true}) {
		if o.Err != nil {
			t.Fatal(o.Err)
		}
		keys = append(keys, o.Key)
	}
	return keys
}
