package nodedir

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"filippo.io/age/armor"
)

// scryptWork is scrypt's work factor, which takes about a second and 256 MB. A file may not ask for more.
const scryptWork = 18

// Passphrase asks a person for a passphrase. It is called only for a file that is encrypted.
type Passphrase func() (string, error)

// encrypt makes text an armored age file, which `age -d` opens too.
func encrypt(text []byte, passphrase string) ([]byte, error) {
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		return nil, errors.New("the passphrase is empty; give one")
	}
	recipient.SetWorkFactor(scryptWork)
	var out bytes.Buffer
	armored := armor.NewWriter(&out)
	w, err := age.Encrypt(armored, recipient)
	if err != nil {
		return nil, err
	}
	_, err = w.Write(text)
	err = errors.Join(err, w.Close(), armored.Close())
	return out.Bytes(), err
}

// readSecret reads a file, and decrypts it if it is encrypted.
func readSecret(path string, ask Passphrase) ([]byte, error) {
	text, err := readText(path)
	if err != nil || !bytes.HasPrefix(bytes.TrimSpace(text), []byte(armor.Header)) {
		return text, err
	}
	if ask == nil {
		return nil, fmt.Errorf("%s is sealed, and no passphrase was given", path)
	}
	passphrase, err := ask()
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, fmt.Errorf("%s is sealed, and the passphrase is empty", path)
	}
	identity.SetMaxWorkFactor(scryptWork)
	plain, err := age.Decrypt(armor.NewReader(bytes.NewReader(text)), identity)
	if errors.Is(err, age.ErrIncorrectIdentity) {
		return nil, fmt.Errorf("that is not the passphrase of %s; try again", path)
	}
	if err == nil {
		text, err = io.ReadAll(plain)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; get another copy of it", path)
	}
	return text, nil
}
