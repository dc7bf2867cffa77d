// Package postgrestest gives tests a database that has Exhibit's schema.
package postgrestest

import (
	"context"

	"exhibit/internal/store/postgres"
	"exhibit/internal/test/env"
)

// Database returns the URL of a new database that has the schema and nothing else. Copying one is quicker than migrating.
var Database = env.Template(func(url string) error {
	db, err := postgres.Open(context.Background(), url, nil)
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.Migrate(context.Background())
	return err
})
