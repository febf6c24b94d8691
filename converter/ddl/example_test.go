package ddl_test

import (
	"fmt"
	"log"

	"github.com/karrow-go/karrow/converter/ddl"
)

func Example() {
	dataType, err := ddl.Parse("id long not null, tags array<varchar(20)>")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dataType)
	fmt.Println(ddl.Format(dataType))
	// Output:
	// struct<id: int64, tags: list<item: utf8, nullable>>
	// id BIGINT, tags ARRAY<STRING>
}
