// Runs the input as Lua source in a fresh state.
//
// The io and os libraries are left in on purpose, to test containment: an input
// can write files and start processes. Do not fuzz this outside a sandbox.

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  lua_State *L = luaL_newstate();
  if (L == NULL) {
    return 0;
  }
  luaL_openlibs(L);

  // Text only: Lua does not verify bytecode.
  int status = luaL_loadbufferx(L, (const char *)data, size, "=input", "t");
  if (status == LUA_OK) {
    status = lua_pcall(L, 0, 0, 0);
  }
  if (status != LUA_OK) {
    const char *message = lua_tostring(L, -1);
    fprintf(stderr, "%s\n", message != NULL ? message : "(error is not a string)");
  }
  lua_close(L);
  return 0;
}
