-- Writes files as a C table of hop_embedded_file, so that no binary needs them at run time.
--
--   lua5.4 scripts/embed.lua SYMBOL PREFIX FILE... > table.c
--
-- Each file is named by its path less PREFIX.
local symbol, prefix = arg[1], arg[2]

io.write '#include "core/embedded.h"\n'
io.write(("const hop_embedded_file %s[] = {\n"):format(symbol))
for i = 3, #arg do
  local file <close> = assert(io.open(arg[i], "rb"))
  local text = file:read "a"
  local literal = text:gsub('[%c"\\?\128-\255]', function(character)
    return character == "\n" and '\\n"\n"' or ("\\%03o"):format(character:byte())
  end)
  io.write(('{"%s",\n"%s"},\n'):format(arg[i]:sub(#prefix + 1), literal))
end
io.write "{0, 0}};\n"
