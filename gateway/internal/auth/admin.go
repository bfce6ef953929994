package auth

import (
	"crypto/rand"
	"time"

	"golang.org/x/crypto/bcrypt"

	"wsrgate/gateway/config"
	"wsrgate/store"
)

// AdminName is the user that a gateway creates when it has no users configured and yet must ask for credentials.
const AdminName = "admin"

// StoredAdmin returns that user. The password is returned only when it has just been made.
func StoredAdmin(s *store.Store) (admin *config.User, newPassword string, err error) {
	hash, err := s.Note(store.NoteUser, AdminName)
	if err == nil && hash == nil {
		password := rand.Text()
		var fresh []byte
		fresh, err = bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)
		if err != nil {
			return nil, "", err
		}
		err = s.Update(func(tx *store.Tx) error {
			// Another node may have got there first.
			hash, newPassword = tx.Note(store.NoteUser, AdminName), ""
			if hash == nil {
				hash, newPassword = fresh, password
				tx.SetNote(store.NoteUser, AdminName, hash, time.Time{})
			}
			return nil
		})
	}
	return &config.User{PasswordHash: string(hash), Admin: true}, newPassword, err
}
