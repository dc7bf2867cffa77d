// Package e2e tests the whole system on real servers: what spans server roles or
// processes, needs Redis, MinIO or DynamoDB, or must survive a fault at every write.
// A rule that one package owns is tested in that package. With the tag soak it also
// runs real processes under random faults.
package e2e
