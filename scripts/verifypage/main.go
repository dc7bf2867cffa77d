// Command verifypage writes exhibit-verify.html. Run it in the repository's top folder.
package main

import (
	"crypto/sha256"
	"fmt"
	"log"
	"os"

	"exhibit/internal/evidence/verifypage"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: verifypage OUTPUT.html VERSION, which may be empty")
	}
	page, err := verifypage.Build(".", os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], page, 0o644); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x  %s\n", sha256.Sum256(page), os.Args[1])
}
