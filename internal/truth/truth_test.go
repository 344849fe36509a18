package truth

import (
	"strings"
	"testing"

	"branchflip/llvmcov"
)

func TestRoute(t *testing.T) {
	if i, err := Route("q", "lua", []string{"js", "lua"}); i != 1 || err != nil {
		t.Errorf("by name: %d, %v", i, err)
	}
	if i, err := Route("q", "lua", []string{"renamed"}); i != 0 || err != nil {
		t.Errorf("to the only target: %d, %v", i, err)
	}
	if _, err := Route("q", "lua", []string{"js", "sql"}); err == nil || !strings.Contains(err.Error(), `"lua"`) {
		t.Errorf("to no target: %v", err)
	}
}

func sampleProgram(names ...string) *llvmcov.Program {
	program := &llvmcov.Program{}
	for _, name := range names {
		program.Functions = append(program.Functions, &llvmcov.Function{Name: name, Branches: make([]llvmcov.Branch, 200)})
	}
	return program
}

func TestDecoysSurviveASmallChangeOfTheProgram(t *testing.T) {
	program := sampleProgram("a", "b", "c")
	var samples Samples
	for _, f := range program.Functions {
		samples[Near].Decoys = append(samples[Near].Decoys, Decoy{f, llvmcov.Outcome{Branch: 199, Value: true}})
	}
	samples[Near].Size = 10
	got, err := DecodeSamples(samples.Encode(), sampleProgram("c", "new", "a"))
	if near := got[Near]; err != nil || near.Size != 9 || len(near.Decoys) != 2 || near.Decoys[0].Outcome != samples[Near].Decoys[0].Outcome {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := DecodeSamples(samples.Encode(), sampleProgram("a")); err == nil || !strings.Contains(err.Error(), "another build") {
		t.Errorf("with most functions gone: %v", err)
	}
}

func FuzzDecodeSamples(f *testing.F) {
	program := sampleProgram("a", "b")
	f.Add(Samples{{Size: 3, Decoys: []Decoy{{Function: program.Functions[1]}}}}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		samples, err := DecodeSamples(data, program)
		if err != nil {
			return
		}
		again, err := DecodeSamples(samples.Encode(), program)
		for i, sample := range samples {
			if err != nil || len(sample.Decoys) > sample.Size || len(again[i].Decoys) != len(sample.Decoys) {
				t.Fatalf("%+v came back as %+v, %v", samples, again, err)
			}
		}
	})
}
