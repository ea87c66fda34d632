/* A Lua state whose memory comes from mtpool.  cc lua_hook.c -llua5.4 -lmtpool */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <mtpool.h>
#include <stdio.h>

static void *allocate(void *, void *block, size_t, size_t new_size)
{
    if (new_size > 0)
        return mtpool_hook_realloc(block, new_size);
    mtpool_free(block);
    return nullptr;
}

int main()
{
    lua_State *lua = lua_newstate(allocate, nullptr);
    if (!lua)
        return 1;
    luaL_openlibs(lua);
    if (luaL_dostring(lua, "rows = {} for i = 1, 10000 do rows[i] = {name = 'row ' .. i} end")) {
        fprintf(stderr, "%s\n", lua_tostring(lua, -1));
        return 1;
    }

    mtpool_stats open, closed;
    mtpool_get_stats(&open);
    lua_close(lua);
    mtpool_get_stats(&closed);
    printf("%zu bytes live, then %zu\n", open.live_bytes, closed.live_bytes);
    return 0;
}
