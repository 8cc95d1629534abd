package nodedir

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// brokerFile lists the MQTT brokers. It is separate from the config because a relay, which has no config, has
// brokers too.
const brokerFile = "brokers.json"

// Broker is an MQTT broker. It holds no secret, only the paths of files that do.
type Broker struct {
	Name         string `json:"name"`
	URL          string `json:"url"`
	User         string `json:"user,omitempty"`
	PasswordFile string `json:"password_file,omitempty"`
	CAFile       string `json:"ca_file,omitempty"`
	Cert         string `json:"tls_cert,omitempty"`
	Key          string `json:"tls_key,omitempty"`
}

// Password returns the first line of the broker's password file, or nil if the broker has no such file.
func (b Broker) Password() ([]byte, error) {
	if b.PasswordFile == "" {
		return nil, nil
	}
	text, err := readText(b.PasswordFile)
	if err != nil {
		return nil, fmt.Errorf("reading the password: %w", err)
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	if len(line) == 0 || len(line) > 1024 {
		return nil, fmt.Errorf("%s must hold the password on its first line", b.PasswordFile)
	}
	return line, nil
}

type brokerList struct {
	Format  int      `json:"format"`
	Brokers []Broker `json:"brokers"`
}

// Brokers returns the brokers of the node or the relay in dir.
func Brokers(dir string) ([]Broker, error) {
	var list brokerList
	path := filepath.Join(dir, brokerFile)
	err := readJSON(path, &list)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return list.Brokers, checkFormat(path, list.Format, format)
}

// SetBrokers replaces the brokers of the node or the relay in dir.
func SetBrokers(dir string, brokers []Broker) error {
	return writeJSON(filepath.Join(dir, brokerFile), brokerList{Format: format, Brokers: brokers})
}

// Listens reports whether the node has a broker.
func (d *Dir) Listens() bool {
	brokers, _ := Brokers(d.path) // whoever connects reports a damaged file
	return len(brokers) > 0
}

// Exists reports whether dir is a node's folder.
func Exists(dir string) bool {
	_, err := readConfig(filepath.Join(dir, configFile))
	return !errors.Is(err, fs.ErrNotExist)
}
