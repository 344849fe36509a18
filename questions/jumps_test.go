package questions

import (
	"testing"

	"branchflip/internal/ctext"
)

func TestUnseenJumps(t *testing.T) {
	for text, jumps := range map[string]bool{
		`goto *table[op];`: true,
		`__asm__ __volatile__ goto ("jmp %l0" :::: out);`:      true,
		`asm goto volatile ("jmp %l0" :::: out);`:              true,
		`x = ({ if (a) { b(); } if (c) return 1; 2; });`:       true,
		`asm volatile("jmp 1f");`:                              true,
		`asm("leave\n\tret");`:                                 true,
		`asm("1: dec %0\n\tjnz 1b" : "+r"(n));`:                false,
		`asm("jz skip%=; nop; skip%=:" ::);`:                   false,
		`asm("bswap %0" : "=r"(ret) : "0"(ret + j));`:          false,
		`asm("mov %1, %0" : "=r"( ret ) : "r"( jump_count ));`: false,
		`goto out; /* goto *p */ puts("asm goto");`:            false,
		`goto LABEL(next);`:                                    false,
		`x = ({ int t = a; t * t; }); return x;`:               false,
	} {
		if got := unseenJumps([]byte(text), ctext.Mask([]byte(text))); len(got) > 0 != jumps {
			t.Errorf("%s: got the offsets %v", text, got)
		}
	}
}

func FuzzUnseenJumps(f *testing.F) {
	f.Add(`asm("jmp 1f" :: "r"(({ goto *p; })));`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, at := range unseenJumps([]byte(text), ctext.Mask([]byte(text))) {
			if at < 0 || at >= len(text) {
				t.Fatalf("the offset %d is outside the text", at)
			}
		}
	})
}
