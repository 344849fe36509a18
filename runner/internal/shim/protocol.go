package shim

import (
	"syscall"
	"unsafe"
)

// These mirror src/shim.h, which explains them.
const (
	Page        = 4096
	ControlSize = 11 * Page
	FirstFD     = 3
	OpenLimit   = 64
	ServerFD    = 59 // the first of the server's own descriptors

	StopSignal   = syscall.SIGXCPU
	FilterOwnPID = 0x7fedcba9

	MaxModules = 64
	MaxWatches = 1 << 16
	MaxDepth   = 256 // of a logged stack
	MaxTraps   = 128
	MaxRegions = 1024
	MaxVariant = 8 // of a server; each sees another clock and process id
)

// Marks say what a run did that bears on how far its counts can be trusted.
type Marks uint64

// The marks.
const (
	Lost Marks = 1 << iota
	Jumped
	Threads
	SharedWatch
	Random
	Cycles
)

// Trap gives marks to a run that gets to an instruction.
type Trap struct {
	PC    uint64
	Marks Marks
}

// RegionKind says how a part of the address space is put back after a run.
type RegionKind uint64

// The kinds of Region.
const (
	Fixed RegionKind = iota
	Copied
	Wiped
	Reserved
	Free
)

// Region is a part of the address space.
type Region struct {
	Start, End uint64
	Kind       RegionKind
}

// Control is the part of the shared memory that only the server maps.
type Control struct {
	Child, ChildMicroseconds          uint64
	TotalSize                         uint64
	Entry, TestOne, Initialize        uint64
	Preloads                          uint64
	Sandbox                           uint64
	InputArg, InputOffset             uint64
	FilterFlags                       uint64
	MemoryLimit, FileLimit, OpenLimit uint64
	ResidentLimitKB                   uint64
	ModuleCount                       uint64
	Modules                           [MaxModules]struct{ Address, Size, Offset uint64 }
	TrapCount                         uint64
	Traps                             [MaxTraps]Trap
	ServerFilter, ChildFilter         Filter
	SnapshotFilter                    Filter
	OpenFiles                         uint64
	RegionCount                       uint64
	Regions                           [MaxRegions]Region
}

// Way is what a Request asks for.
type Way uint64

// The ways.
const (
	Fork Way = iota
	Start
	Take
	Reuse
	ReuseGuarded
)

// Request is a message to the server.
type Request struct {
	InputSize, WatchCount uint64
	Way                   Way
	Pinned                bool
}

// Fate says what became of the child that is reused.
type Fate uint64

// The fates.
const (
	Kept Fate = iota
	Ended
	Refused
)

// Cause says why that child was not kept.
type Cause uint64

// The causes.
const (
	NoCause Cause = iota
	LastingCall
	ManyCalls
	Signalled
	MuchMemory
	Failed
	AskedForCores
)

// Reply is a message from the server.
type Reply struct {
	Status, MaxResidentKB uint64
	Fate                  Fate
	Cause                 Cause
	Detail                uint64
}

// Filter is a seccomp program.
type Filter struct {
	Size uint64
	Code [512]syscall.SockFilter
}

// Set stores a program.
func (f *Filter) Set(code []syscall.SockFilter) { f.Size = uint64(copy(f.Code[:], code)) }

// ExitKind says how a frame was left.
type ExitKind uint64

// The kinds of Exit.
const (
	Left ExitKind = iota + 1
	Interrupted
	Landed
	PassedOn
	Resumed
)

// Ending says how a child ended.
type Ending uint64

// The endings.
const (
	EndedUnseen Ending = iota
	EndedReturn
	EndedExit
	EndedSignal
	EndedUnconfined
)

// Exit counts the frames that were left at one address in one way. Callee is
// the start of the function that they were waiting for.
type Exit struct {
	PC, Callee uint64
	Kind       ExitKind
	Times      uint64
}

// Watch asks for the stacks of the first Hits times that the instruction at PC
// changes one of Width counters. If Size is not 0, the instruction compares, and
// its operands are asked for.
type Watch struct {
	PC, Counter, Width, Hits uint64
	Operands                 [2]Operand
	Size                     uint8
	Forced                   bool
}

// Operand says where a compare instruction finds a value.
type Operand struct {
	Offset             uint64
	Base, Index, Scale uint8
	InMemory           bool
}

// Summary is the head of a Journal.
type Summary struct {
	Ending                        Ending
	Signal                        uint64
	Marks                         Marks
	ClockReads                    uint64
	ExitCount, TraceSize, LogSize uint64
}

// Journal is what a child reports. The input follows it.
type Journal struct {
	Summary
	Trace   [32]uint64
	Exits   [8192]Exit
	Watches [MaxWatches]Watch
	Log     [1 << 22]uint64
}

// InputOffset is where the input lies in the shared memory.
const InputOffset = ControlSize + int(unsafe.Sizeof(Journal{}))
