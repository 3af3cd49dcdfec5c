package agent

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/minio/minlz"

	"github.com/spile-agent/spile/record/shape"
	"github.com/spile-agent/spile/source"
)

const (
	minSecret = 16
	// sealedMark starts a position that is encrypted.
	sealedMark = "sealed:"
	// sealChunk is how much of a package is compressed at once.
	sealChunk = 4 << 20
)

// seal keeps the clear text of pseudonymized columns off the disk. Nil seals nothing.
type seal struct {
	secret shape.Secret
	cipher cipher.AEAD
	// print tells one secret from another, and reveals neither.
	print string
}

func (c *Config) seal() (*seal, error) {
	read := c.secret.Reader()
	if read == nil {
		return nil, errors.New("pseudonyms need a top-level secret_env or secret_file")
	}
	secret, err := read(context.Background())
	if err == nil && len(secret) < minSecret {
		err = fmt.Errorf("it must have at least %d bytes, such as from `openssl rand -hex 32`", minSecret)
	}
	if err != nil {
		return nil, fmt.Errorf("read the secret: %w", err)
	}
	const keySize, printSize = 32, 8
	keys, err := hkdf.Key(sha256.New, []byte(secret), nil, "spile spill", keySize+printSize)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[:keySize])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &seal{shape.Secret(secret), aead, fmt.Sprintf("%x", keys[keySize:])}, err
}

var errSealed = errors.New("it is sealed, and opens only with the secret and the `pseudonymize` that it was received under")

func (s *seal) open(sealed []byte) ([]byte, error) {
	if s != nil {
		if plain, err := s.cipher.Open(nil, nil, sealed, nil); err == nil {
			return plain, nil
		}
	}
	return nil, errSealed
}

func (s *seal) position(position string) string {
	if s == nil || position == "" || strings.HasPrefix(position, sealedMark) {
		return position
	}
	return sealedMark + base64.StdEncoding.EncodeToString(s.cipher.Seal(nil, nil, []byte(position), nil))
}

func (s *seal) openPosition(position string) (string, error) {
	text, sealed := strings.CutPrefix(position, sealedMark)
	if !sealed {
		return position, nil
	}
	data, _ := base64.StdEncoding.DecodeString(text) // what is not base64 does not open
	data, err := s.open(data)
	return string(data), err
}

// pack returns a package as it may be stored. It is compressed first, since that cannot be done after.
func (s *seal) pack(p source.Package) (source.Package, error) {
	if p.Position = s.position(p.Position); s == nil || p.Sealed {
		return p, nil
	}
	var packed []byte
	for chunk := range slices.Chunk(p.Data, sealChunk) {
		block, err := minlz.Encode(nil, chunk, minlz.LevelSuperFast)
		if err != nil {
			return p, err
		}
		packed = append(binary.AppendUvarint(packed, uint64(len(block))), block...)
	}
	p.Data, p.Sealed = s.cipher.Seal(nil, nil, packed, nil), true
	return p, nil
}

// unpack gives a package its data as it was received.
func (s *seal) unpack(p source.Package) (source.Package, error) {
	if !p.Sealed {
		return p, nil
	}
	packed, err := s.open(p.Data)
	// The cipher vouches for the lengths.
	for p.Data, p.Sealed = nil, false; err == nil && len(packed) > 0; {
		size, n := binary.Uvarint(packed)
		var chunk []byte
		chunk, err = minlz.Decode(nil, packed[n:][:size])
		p.Data, packed = append(p.Data, chunk...), packed[n+int(size):]
	}
	return p, err
}
