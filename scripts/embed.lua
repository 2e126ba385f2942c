-- Writes files as a C table of hop_embedded_file, so that no binary needs them at run time.
--
--   lua5.4 scripts/embed.lua SYMBOL PREFIX FILE... [--modules NAME...] > table.c
--
-- Each file is named by its path less PREFIX, and each installed Lua module as NAME.lua.
local symbol, prefix = arg[1], arg[2]

---@param name string
---@param path string
local function embed(name, path)
  local file <close> = assert(io.open(path, "rb"))
  local literal = file:read("a"):gsub('[%c"\\?\128-\255]', function(character)
    return character == "\n" and '\\n"\n"' or ("\\%03o"):format(character:byte())
  end)
  io.write(('{"%s",\n"%s"},\n'):format(name, literal))
end

io.write '#include "core/embedded.h"\n'
io.write(("const hop_embedded_file %s[] = {\n"):format(symbol))
local are_modules = false
for i = 3, #arg do
  if arg[i] == "--modules" then
    are_modules = true
  elseif are_modules then
    embed(arg[i] .. ".lua", assert(package.searchpath(arg[i], package.path)))
  else
    embed(arg[i]:sub(#prefix + 1), arg[i])
  end
end
io.write "{0, 0}};\n"
