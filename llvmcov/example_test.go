package llvmcov_test

import (
	"fmt"
	"log"

	"branchflip/internal/cctest"
	"branchflip/llvmcov"
)

func ExampleOpen() {
	binary, remove := cctest.Sample() // any coverage binary
	defer remove()

	program, err := llvmcov.Open(binary)
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range program.Lookup("LLVMFuzzerTestOneInput") {
		fmt.Println(f.DisplayName(), "has", len(f.Branches), "conditions")
	}
	// Output: LLVMFuzzerTestOneInput has 2 conditions
}
