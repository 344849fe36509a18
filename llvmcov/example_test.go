package llvmcov_test

import (
	"fmt"
	"log"
	"os"

	"branchflip/llvmcov"
)

func ExampleOpen() {
	program, err := llvmcov.Open(os.Getenv("COVERAGE_BINARY"))
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range program.Lookup("LLVMFuzzerTestOneInput") {
		fmt.Println(f.DisplayName(), "has", len(f.Branches), "conditions")
	}
	// Output: LLVMFuzzerTestOneInput has 2 conditions
}
