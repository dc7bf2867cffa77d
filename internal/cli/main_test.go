package cli

import (
	"testing"

	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }
