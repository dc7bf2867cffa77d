package cli

import (
	"testing"

	"exhibit/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
