// Package version names this build.
package version

// Number is the release's version.
const Number = "0.1.0"

// Generator is how stored files name the program that wrote them.
const Generator = "branchflip " + Number
