package truth

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"branchflip/llvmcov"
)

// A Decoy is the wanted outcome of another question about the same target. The more
// decoys an answer flips beside its own question, the less it was aimed at that question.
type Decoy struct {
	Function *llvmcov.Function
	llvmcov.Outcome
}

// A Sample is a set of other questions. Only some of them are decoys, since
// a right answer may well have to flip the others.
type Sample struct {
	Size   int
	Decoys []Decoy
}

// Samples are those of a ground truth: the questions nearest in the source, and some from anywhere.
type Samples [2]Sample

// The samples.
const (
	Near = iota
	Anywhere
)

// maxSample bounds the size of a stored sample, and so the work that a ground truth can cause.
const maxSample = 4096

// keyOf stands for a function's name and fingerprint, which would make a ground truth several times as large.
func keyOf(f *llvmcov.Function) uint32 {
	return crc32.Update(uint32(f.Fingerprint), crc32.IEEETable, []byte(f.Name))
}

// Encode packs the samples, in a few bytes for each decoy. A sample is its size and its
// number of functions; a function is its key in four bytes, its number of decoys, and the steps
// from each decoy's number to the next. That number is twice the branch, plus 1 for true,
// as the program has it without its sources.
func (s Samples) Encode() (data []byte) {
	for _, sample := range s {
		outcomes := map[uint32][]int{}
		for _, d := range sample.Decoys {
			number := 2 * d.Branch
			if d.Value != d.Function.Reversed(d.Branch) {
				number++
			}
			key := keyOf(d.Function)
			outcomes[key] = append(outcomes[key], number)
		}
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(sample.Size)), uint64(len(outcomes)))
		for _, key := range slices.Sorted(maps.Keys(outcomes)) {
			data = binary.AppendUvarint(binary.LittleEndian.AppendUint32(data, key), uint64(len(outcomes[key])))
			last := 0
			for _, number := range slices.Sorted(slices.Values(outcomes[key])) {
				data, last = binary.AppendUvarint(data, uint64(number-last)), number
			}
		}
	}
	return data
}

var errDamagedDecoys = errors.New("its decoys are damaged: pass the ground_truth on unchanged, or make the questions again")

// unpack visits the decoys, and returns the sizes of the samples.
func unpack(data []byte, visit func(sample int, key uint32, number int)) (sizes [2]int, err error) {
	next := func(most int) int {
		value, n := binary.Uvarint(data)
		if n <= 0 || value > uint64(most) {
			err = errDamagedDecoys
			return 0
		}
		data = data[n:]
		return int(value)
	}
	for sample := range sizes {
		sizes[sample] = next(maxSample)
		room := sizes[sample]
		for range next(room) {
			if len(data) < 4 {
				return sizes, errDamagedDecoys
			}
			key, number := binary.LittleEndian.Uint32(data), 0
			data = data[4:]
			for range next(room) {
				number, room = number+next(1<<24), room-1
				visit(sample, key, number)
			}
		}
	}
	if len(data) > 0 {
		err = errDamagedDecoys
	}
	return sizes, err
}

// locate visits the decoys that a program has. Those in functions that have changed since
// are left out of their samples, unless they are so many that the rest says nothing.
func locate(data []byte, program *llvmcov.Program, visit func(sample int, f *llvmcov.Function, number int)) (sizes [2]int, err error) {
	functions, found, missing := indexOf(program), 0, [2]int{}
	lastKey, at := uint32(0), functions[0]
	sizes, err = unpack(data, func(sample int, key uint32, number int) {
		if key != lastKey {
			lastKey, at = key, functions[key]
		}
		if number/2 < int(at.branches) {
			visit(sample, program.Functions[at.function], number)
			found++
		} else {
			missing[sample]++
		}
	})
	if err == nil && missing[Near]+missing[Anywhere] > found {
		err = errors.New("it is from another build, in which most of its decoys were other code: " +
			"score it with the binary that it was made from, or make the questions again")
	}
	return [2]int{sizes[Near] - missing[Near], sizes[Anywhere] - missing[Anywhere]}, err
}

// CheckDecoys returns the error that DecodeSamples has for any program.
func CheckDecoys(data []byte) error {
	_, err := unpack(data, func(int, uint32, int) {})
	return err
}

// CheckSamples returns the error of DecodeSamples, in a fraction of the time.
func CheckSamples(data []byte, program *llvmcov.Program) error {
	_, err := locate(data, program, func(int, *llvmcov.Function, int) {})
	return err
}

// DecodeSamples finds the decoys in a program.
func DecodeSamples(data []byte, program *llvmcov.Program) (samples Samples, err error) {
	sizes, err := locate(data, program, func(sample int, f *llvmcov.Function, number int) {
		outcome := llvmcov.Outcome{Branch: number / 2, Value: number%2 == 1 != f.Reversed(number/2)}
		samples[sample].Decoys = append(samples[sample].Decoys, Decoy{f, outcome})
	})
	samples[Near].Size, samples[Anywhere].Size = sizes[Near], sizes[Anywhere]
	return samples, err
}

// place is where a program has a function, and how many branches that has.
type place struct{ function, branches int32 }

var indexes sync.Map // of map[uint32]place, by weak.Pointer[llvmcov.Program]

// indexOf returns the places of a program's functions by their keys. It is made once, and ends with the program.
func indexOf(program *llvmcov.Program) map[uint32]place {
	handle := weak.Make(program)
	if index, known := indexes.Load(handle); known {
		return index.(map[uint32]place)
	}
	index := map[uint32]place{}
	for i, f := range program.Functions {
		index[keyOf(f)] = place{int32(i), int32(len(f.Branches))}
	}
	indexes.Store(handle, index)
	runtime.AddCleanup(program, func(handle weak.Pointer[llvmcov.Program]) { indexes.Delete(handle) }, handle)
	return index
}
