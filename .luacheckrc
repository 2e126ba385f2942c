std = "lua54"
max_line_length = 100
exclude_files = { "build" }

-- What Lua 5.4 and LuaJIT share.
files["lua"] = { std = "min" }
files["luajit"] = { std = "luajit" }
files["lua/hop/sandbox"] = { std = "lua54" }
-- hopsh defines `hop`.
files["scripts"] = { read_globals = { "hop" } }
files["spec"] = { std = "+busted" }
files["spec/luajit"] = { std = "max+busted" }
files["scripts/examples/*_spec.lua"] = { std = "+busted" }
-- An annotation cannot be broken across lines.
files["types"] = { globals = { "hop" }, max_comment_line_length = false }
