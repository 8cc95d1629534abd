package s3

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/ini.v1"
)

// profile is one of those in the files of ~/.aws.
type profile struct {
	name                string
	config, credentials *ini.File
}

func readProfile(name string) (p profile, err error) {
	p.name = name
	if p.config, err = readAWSFile("AWS_CONFIG_FILE", "config"); err == nil {
		p.credentials, err = readAWSFile("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	}
	return p, err
}

// readAWSFile returns an empty file if there is none.
func readAWSFile(variable, name string) (*ini.File, error) {
	home, _ := os.UserHomeDir() // with none there is no file
	path := cmp.Or(os.Getenv(variable), filepath.Join(home, ".aws", name))
	file, err := ini.LoadSources(ini.LoadOptions{
		Loose: true, AllowNestedValues: true, SkipUnrecognizableLines: true, PreserveSurroundedQuote: true, SpaceBeforeInlineComment: true,
	}, path)
	if err != nil {
		// The parser's message quotes the line, which can hold a key.
		return nil, fmt.Errorf("%s cannot be read as an AWS %s file; check its syntax and permissions", path, name)
	}
	return file, nil
}

// raw returns a setting as it is written, or "".
func (p profile) raw(key string) string {
	section := p.name
	if p.name != "default" {
		section = "profile " + p.name
	}
	return cmp.Or(p.credentials.Section(p.name).Key(key).Value(), p.config.Section(section).Key(key).Value())
}

func (p profile) get(key string) string { return strings.Trim(p.raw(key), `"'`) }

// serviceEndpoint returns the endpoint for S3 in the section of services that the profile names, or "".
func (p profile) serviceEndpoint() (string, error) {
	name := p.get("services")
	if name == "" {
		return "", nil
	}
	services, err := p.config.GetSection("services " + name)
	if err != nil {
		return "", fmt.Errorf("the profile %q names the services %q, but the AWS config file has no section [services %[2]s]", p.name, name)
	}
	for _, line := range services.Key("s3").NestedValues() {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "endpoint_url" {
			return strings.TrimSpace(value), nil
		}
	}
	return "", nil
}
