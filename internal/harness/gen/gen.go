// Package gen has a language model write a harness for each function of a
// benchmark, repair it until the gate accepts it, and improve it.
package gen
