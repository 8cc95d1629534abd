package s3_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel-sync/satchel/internal/testkit/boxtest"
	"github.com/satchel-sync/satchel/internal/testkit/s3test"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/s3"
)

// clearEnv clears the environment of all that leads to a bucket, and returns the new ~/.aws.
func clearEnv(t *testing.T) string {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.Mkdir(filepath.Join(home, ".aws"), 0o700); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(home, ".aws")
}

// bucketInEnv makes a bucket, and points the environment at it.
func bucketInEnv(t *testing.T) s3test.Bucket {
	clearEnv(t)
	b := s3test.New(t)
	for _, pair := range b.Env(b.Host) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return b
}

func list(t *testing.T, url string, opts s3.Options) error {
	box, err := s3.Open(url, opts)
	if err == nil {
		_, err = box.List(t.Context(), "")
	}
	return err
}

func TestBox(t *testing.T) {
	boxtest.Run(t, func(t *testing.T) transport.Box {
		box, err := s3.Open(bucketInEnv(t).URL()+"/", s3.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return box
	})
}

func TestProfiles(t *testing.T) {
	b := s3test.New(t)
	aws := clearEnv(t)
	// The files are as Notepad saves them, with a byte order mark and CRLF.
	for name, text := range map[string]string{
		"config":      fmt.Sprintf("\ufeff[profile field]\r\nregion = us-east-1\r\nendpoint_url = http://%s\r\n", b.Host),
		"credentials": fmt.Sprintf("[field]\r\naws_access_key_id = %s\r\naws_secret_access_key = %s\r\n", b.Key, b.Secret),
	} {
		if err := os.WriteFile(filepath.Join(aws, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := list(t, b.URL(), s3.Options{Profile: "field"}); err != nil {
		t.Error(err)
	}
	t.Setenv("AWS_PROFILE", "field")
	if err := list(t, b.URL(), s3.Options{}); err != nil {
		t.Error(err)
	}
}

func TestInstanceCredentialsOnlyWhenAskedFor(t *testing.T) {
	b := s3test.New(t)
	clearEnv(t)
	var asked atomic.Int32
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		_, _ = fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q, "Expiration": "2100-01-01T00:00:00Z"}`, b.Key, b.Secret)
	}))
	defer metadata.Close()
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", metadata.URL)
	opts := s3.Options{Endpoint: "http://" + b.Host}
	if err := list(t, b.URL(), opts); !errors.Is(err, s3.ErrNoCredentials) || asked.Load() != 0 {
		t.Errorf("by default: %v, and %d requests for credentials", err, asked.Load())
	}
	opts.InstanceCredentials = true
	if err := list(t, b.URL(), opts); err != nil || asked.Load() == 0 {
		t.Errorf("when asked for: %v, and %d requests for credentials", err, asked.Load())
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	b := bucketInEnv(t)
	expect := func(url, words string) {
		t.Helper()
		err := list(t, url, s3.Options{})
		final := err != nil && !errors.Is(err, transport.ErrInterrupted)
		if !final || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
	expect("s3://no-such-bucket/x", "check its name")
	expect("s3://key:hunter2@bucket/x", "write a bucket as")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	if s3test.Real() {
		expect(b.URL(), "check AWS_ACCESS_KEY_ID")
	}
	t.Setenv("AWS_ENDPOINT_URL", "http://key:hunter2@"+b.Host)
	expect(b.URL(), "write the S3 endpoint as")
}
