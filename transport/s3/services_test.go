package s3_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/satchel-sync/satchel/internal/testkit/s3test"
	"github.com/satchel-sync/satchel/transport"
	"github.com/satchel-sync/satchel/transport/s3"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) transport.Box {
	box, err := s3.Open(url, s3.Options{})
	must(t, err)
	return box
}

func put(t *testing.T, box transport.Box, name string) {
	t.Helper()
	must(t, box.Put(t.Context(), name, io.NewSectionReader(strings.NewReader("bundle"), 0, 6)))
}

func TestKindsOfProfile(t *testing.T) {
	b, aws := s3test.New(t), clearEnv(t)
	script := fmt.Sprintf("#!/bin/sh\necho '{\"Version\": 1, \"AccessKeyId\": %q, \"SecretAccessKey\": %q}'\n", b.Key, b.Secret)
	plain, spaced := filepath.Join(aws, "keys"), filepath.Join(aws, "my keys")
	must(t, errors.Join(os.WriteFile(plain, []byte(script), 0o700), os.WriteFile(spaced, []byte(script), 0o700)))
	for setting, words := range map[string]string{
		"credential_process = " + plain:                                 "",
		`credential_process = "` + spaced + `"`:                         "",
		`credential_process = "` + spaced + `" --as "field unit"`:       "",
		"credential_process = false hunter2":                            "has a credential_process that failed",
		"credential_process = TOKEN=hunter2 keys":                       "is no program",
		"credential_process = echo hunter2":                             "prints no JSON",
		"role_arn = arn:aws:iam::1:role/x\r\nsource_profile = other":    "aws configure export-credentials",
		"aws_secret_access_key = hunter2":                               "has only one of",
		"sso_session = work\r\nsso_account_id = 1\r\nsso_role_name = x": "not logged in; run `aws sso login --profile field`",
	} {
		// The profile's own endpoint leads nowhere, and the section of services overrides it.
		config := fmt.Sprintf("[profile field]\r\nendpoint_url = nowhere/at/all\r\nservices = own\r\n%s\r\n\r\n"+
			"[services own]\r\nsts =\r\n  endpoint_url = nowhere/else\r\ns3 =\r\n  endpoint_url = http://%s\r\n", setting, b.Host)
		must(t, os.WriteFile(filepath.Join(aws, "config"), []byte(config), 0o600))
		err := list(t, b.URL(), s3.Options{Profile: "field"})
		if got := fmt.Sprint(err); (err == nil) != (words == "") || !strings.Contains(got, words) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func TestAWrongRegionIsCorrected(t *testing.T) {
	b := bucketInEnv(t)
	t.Setenv("AWS_REGION", "eu-west-3")
	put(t, open(t, b.URL()), "a.satchel")
	entries, err := open(t, b.URL()).List(t.Context(), "")
	if err != nil || len(entries) != 1 {
		t.Error(entries, err)
	}
}

func TestAVersionedBucketIsFreed(t *testing.T) {
	if !s3test.Real() {
		t.Skip("needs MinIO")
	}
	b := bucketInEnv(t)
	must(t, b.Client.EnableVersioning(t.Context(), b.Name))
	box := open(t, b.URL())
	for _, name := range []string{"a.satchel", "a.satchel", "a.satchel.000000000000-of-9"} {
		put(t, box, name)
	}
	must(t, box.Delete(t.Context(), "a.satchel"))
	var left []string
	for o := range b.Client.ListObjectsIter(t.Context(), b.Name, minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
		left = append(left, o.Key)
	}
	if fmt.Sprint(left) != "[sync/a.satchel.000000000000-of-9]" {
		t.Error(left)
	}
}

// Google answers a delete so, and Amazon a read by a user who may list only a prefix.
func TestOtherWaysOfSayingGone(t *testing.T) {
	bucketInEnv(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodDelete:
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		case r.URL.Query().Has("prefix"):
			_, _ = io.WriteString(w, "<ListBucketResult><Contents><Key>secret.satchel</Key></Contents></ListBucketResult>")
		default:
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
		}
	}))
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_REGION", "us-east-1")
	box := open(t, "s3://bucket")
	must(t, box.Delete(t.Context(), "gone.satchel"))
	for name, gone := range map[string]bool{"gone.satchel": true, "secret.satchel": false} {
		if _, err := box.Open(t.Context(), name, 0, 1); err == nil || errors.Is(err, fs.ErrNotExist) != gone {
			t.Errorf("%s: %v", name, err)
		}
	}
}
