package auth

import (
	"crypto/rand"
	"time"

	"golang.org/x/crypto/bcrypt"

	"wsrgate/gateway/config"
	"wsrgate/store"
)

// AdminName is the user that a gateway makes for itself when it must not be open.
const AdminName = "admin"

// StoredAdmin returns that user. The password is returned only when it has just been made.
func StoredAdmin(s *store.Store) (admin *config.User, newPassword string, err error) {
	hash, err := s.Note(store.NoteUser, AdminName)
	if err == nil && hash == nil {
		password := rand.Text()
		var fresh []byte
		if fresh, err = bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost); err != nil {
			return nil, "", err
		}
		err = s.Update(func(tx *store.Tx) error {
			// Another node may have got there first.
			if hash, newPassword = tx.Note(store.NoteUser, AdminName), ""; hash == nil {
				hash, newPassword = fresh, password
				tx.SetNote(store.NoteUser, AdminName, hash, time.Time{})
			}
			return nil
		})
	}
	return &config.User{PasswordHash: string(hash), Admin: true}, newPassword, err
}
