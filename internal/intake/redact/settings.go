package redact

import "crypto/cipher"

// SettingsCipher encrypts the settings of a tenant's sinks and schedules, which hold secrets and raw queries. No rotation changes its key.
func (k *Keyring) SettingsCipher(tenant string) (cipher.AEAD, error) {
	return k.newCipher(prefixSettings, tenant)
}
