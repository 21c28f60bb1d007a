package natstest

import (
	"net"
	"testing"
)

// Of so many ports that were not kept, some would come twice.
func TestAFreeAddressIsGivenOutOnce(t *testing.T) {
	given := map[string]bool{}
	for range 400 {
		address := FreeAddress(t)
		if given[address] {
			t.Fatalf("got %s twice", address)
		}
		given[address] = true
	}
}

func TestAFreeAddressRefusesCallersAndTakesAServer(t *testing.T) {
	address := FreeAddress(t)
	for range 2 {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			t.Fatalf("something listens on %s", address)
		}
		l, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
	}
}
