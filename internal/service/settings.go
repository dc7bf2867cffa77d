package service

import (
	"crypto/cipher"
	"encoding/json"
	"errors"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// settings is the request that made a sink or a schedule. It is stored encrypted, since
// it has a secret, or a query with addresses in it.
type settings interface {
	wire.SinkRequest | wire.ScheduleRequest
}

func (s *Service) settingsCipher(tenant string) (cipher.AEAD, error) {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return nil, err
	}
	return keyring.SettingsCipher(tenant)
}

func encrypt[T settings](s *Service, d audit.Delivery, r T) ([]byte, error) {
	aead, err := s.settingsCipher(d.Tenant)
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(r)
	return aead.Seal(nil, nil, plain, []byte(d.ID)), err
}

func decrypt[T settings](s *Service, d audit.Delivery, encrypted []byte) (r T, err error) {
	aead, err := s.settingsCipher(d.Tenant)
	if err != nil {
		return r, err
	}
	plain, err := aead.Open(nil, nil, encrypted, []byte(d.ID))
	if err != nil {
		return r, errors.Join(audit.Errorf(audit.Conflict, "settings_damaged", "its settings were changed in the database").WithHint("delete it, and make a new one"), err)
	}
	err = json.Unmarshal(plain, &r)
	return r, err
}

// shownQuery returns a query that has been accepted, masked and with fingerprints. A network
// or a pattern of addresses matches others from day to day, and is shown as the word hidden.
func (s *Service) shownQuery(tenant string, filter audit.FilterInput, text string) (string, error) {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return "", err
	}
	query, err := audit.ParseQuery(text)
	if err == nil {
		query, err = keyring.Query(tenant, audit.And(filter.Expr(), query), false,
			func(*audit.Expr, func(string) bool) ([]string, error) { return []string{"hidden"}, nil })
	}
	return audit.Filter{Query: query}.ForTrail(), err
}
