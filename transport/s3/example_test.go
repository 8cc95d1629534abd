package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/satchel-sync/satchel/transport/s3"
)

// This needs a bucket, and credentials in ~/.aws.
func ExampleOpen() {
	box, err := s3.Open("s3://survey/sync", s3.Options{Endpoint: "https://s3.example.org", Profile: "satchel"})
	if err != nil {
		log.Fatal(err)
	}
	waiting, err := box.List(context.Background(), "north/up")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(waiting), "files from north wait for central")
}
