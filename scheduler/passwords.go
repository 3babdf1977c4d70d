package scheduler

import (
	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// passwordKeeper returns a function that takes the password out of a location
// and hands it to the pool, so that it is not copied into every file's URL.
func (s *services) passwordKeeper(account string) func(location string) string {
	return func(location string) string {
		bare := string(model.URL(location).WithoutPassword())
		u, err := catalog.Locate(location, "")
		if err != nil || bare == location {
			return location
		}
		s.pool.KeepPassword(account, u)
		return bare
	}
}
