// The marks say what a line is to the harness in lines_test.go.
#include <setjmp.h>
#include <stdlib.h>

jmp_buf on_error;
static volatile int sink;

__attribute__((noinline)) static void leave(char how) {
  if (how == 'j') longjmp(on_error, 1);
  if (how == 't') throw how;
  if (how == 'x') exit(0);
}

void by_jump(int n, char how) {
  for (int i = 0; i < n % 3; i++) {
    sink = i; // new
  }
  leave(how); // new
  sink = 1;   // never
  if (n < 0) {
    sink = 2; // never
  } else {
    sink = 3; // never
  }
}

void by_throw(int n, char how) {
  try {
    sink = n;   // new
    leave(how); // new
    sink = 4;   // never
  } catch (char) {
    sink = 5; // new
  }
  sink = 6; // new
}

void by_exit(int n, char how) {
  sink = n;   // old
  leave(how); // old
  sink = 7;   // new
}
