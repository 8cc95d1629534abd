package s3

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/google/shlex"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// ErrNoCredentials is wrapped by the error of [Open] if all else is in order.
var ErrNoCredentials = errors.New("found no S3 credentials")

// unusable says why the credentials of a profile cannot be had.
type unusable struct{ profile, why string }

func (u unusable) Error() string { return fmt.Sprintf("the AWS profile %q %s", u.profile, u.why) }
func (unusable) Unwrap() error   { return ErrNoCredentials }

func hasKeys(creds *credentials.Credentials) (bool, error) {
	v, err := creds.GetWithContext(nil)
	return err == nil && v.AccessKeyID != "" && v.SecretAccessKey != "", err
}

// findCredentials returns the first source that has keys. It does not use minio's chain of providers,
// which would hide errors and go on without credentials.
func findCredentials(opts Options, p profile) (*credentials.Credentials, error) {
	if opts.InstanceCredentials {
		return credentials.NewIAM(""), nil
	}
	if found, _ := hasKeys(credentials.NewEnvAWS()); found && opts.Profile == "" {
		return credentials.NewEnvAWS(), nil
	}
	key, secret := p.get("aws_access_key_id"), p.get("aws_secret_access_key")
	switch {
	case key != "" && secret != "":
		return credentials.NewStaticV4(key, secret, p.get("aws_session_token")), nil
	case key != "" || secret != "":
		return nil, unusable{p.name, "has only one of aws_access_key_id and aws_secret_access_key; add the other"}
	case p.get("role_arn") != "" || p.get("login_session") != "":
		return nil, unusable{p.name, "has a role_arn or a login_session, which satchel cannot take on itself; use a second profile with " +
			"`credential_process = aws configure export-credentials --format process --profile " + p.name + "`"}
	case p.get("sso_session") != "" || p.get("sso_start_url") != "":
		return fromSSO(p)
	case p.raw("credential_process") != "":
		creds := credentials.New(&process{profile: p})
		_, err := hasKeys(creds)
		return creds, err
	}
	return nil, fmt.Errorf("%w, in the environment or the profile %q; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
		"name a profile in ~/.aws, or give --instance-credentials on a cloud machine", ErrNoCredentials, p.name)
}

func fromSSO(p profile) (*credentials.Credentials, error) {
	creds := credentials.NewFileAWSCredentials("", p.name)
	found, err := hasKeys(creds)
	switch {
	case found:
		return creds, nil
	case ini.IsErrDelimiterNotFound(err):
		err = errors.New("a line in ~/.aws has no = in it") // the parser would quote it
	case errors.Is(err, os.ErrNotExist):
		err = errors.New("it is not logged in")
	}
	return nil, unusable{p.name, fmt.Sprintf("uses SSO, which failed: %v; run `aws sso login --profile %s`", err, p.name)}
}

// process runs a profile's credential_process. minio's own provider knows no quotes, and demands an argument.
type process struct {
	profile profile
	// expires is zero if the keys last.
	expires time.Time
}

func (p *process) IsExpired() bool { return !p.expires.IsZero() && time.Until(p.expires) < time.Minute }

func (p *process) Retrieve() (credentials.Value, error) { return p.RetrieveWithCredContext(nil) }

// No error quotes the command's arguments or its output, since either can hold a key.
func (p *process) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	failure := func(why string) (credentials.Value, error) {
		return credentials.Value{}, unusable{p.profile.name, "has a credential_process that " + why}
	}
	command := p.profile.raw("credential_process")
	if os.PathSeparator == '\\' {
		command = strings.ReplaceAll(command, `\`, `\\`)
	}
	words, err := shlex.Split(command)
	if err != nil || len(words) == 0 {
		return failure("has an open quote, or is empty; correct it")
	}
	output, err := outputOf(words)
	if err != nil {
		return failure(fmt.Sprintf("failed (%v); run it by hand to see why", err))
	}
	var keys struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	if json.Unmarshal(output, &keys) != nil || keys.AccessKeyID == "" || keys.SecretAccessKey == "" {
		return failure("prints no JSON with an AccessKeyId and a SecretAccessKey; run it by hand to see why")
	}
	p.expires = keys.Expiration
	return credentials.Value{
		AccessKeyID:     keys.AccessKeyID,
		SecretAccessKey: keys.SecretAccessKey,
		SessionToken:    keys.SessionToken,
		SignerType:      credentials.SignatureV4,
	}, nil
}

// outputOf runs a command. Its error does not name that.
func outputOf(words []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.WaitDelay = time.Second
	output, err := command.Output()
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return nil, errors.New("it did not end in two minutes")
	case errors.As(err, new(*exec.ExitError)):
		return nil, err
	}
	return nil, errors.New("its first word is no program that can be run")
}
