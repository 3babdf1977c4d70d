package vault

import "crypto/rand"

func newKey() []byte {
	key := make([]byte, 32)
	rand.Read(key)
	return key
}

// WebhookKey returns the key that signs an account's webhooks. It makes one if there is none, so that all are signed.
func (v *Vault) WebhookKey(account string) ([]byte, error) {
	if key := v.index(account).WebhookKey; key != nil {
		return key, nil
	}
	err := v.update(account, func(saved *index) error {
		if saved.WebhookKey == nil {
			saved.WebhookKey = newKey()
		}
		return nil
	})
	return v.index(account).WebhookKey, err
}

// NewWebhookKey replaces the key that signs an account's webhooks, and returns the new one.
func (v *Vault) NewWebhookKey(account string) ([]byte, error) {
	key := newKey()
	return key, v.update(account, func(saved *index) error {
		saved.WebhookKey = key
		return nil
	})
}
