-- Writes files as a C table of hop_embedded_file, so that no binary needs them at run time.
--
--   lua5.4 scripts/embed.lua SYMBOL PREFIX FILE... [--modules NAME...] > table.c
--
-- Each file is named by its path less PREFIX, and each installed Lua module as NAME.lua.
local symbol, prefix = arg[1], arg[2]

---@param path string
---@return string
local function read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

-- src/core/embedded.h describes a repeat.
local SHORTEST, LONGEST, FIRST_CODE, FURTHEST = 4, 21, 14, 255 * 255

---Halves Lua source, by writing each run of text that has come before as a repeat.
---@param source string
---@return string
local function pack(source)
  assert(not source:find "[\0\14-\31]", "the source has a control character")
  local pieces, at = {}, 1
  while at <= #source do
    local from, length = math.max(1, at - FURTHEST), SHORTEST - 1
    while length < LONGEST and at + length <= #source do
      local found = source:find(source:sub(at, at + length), from, true)
      if found == at then
        break
      end
      from, length = found, length + 1
    end
    if length < SHORTEST then
      pieces[#pieces + 1], at = source:sub(at, at), at + 1
    else
      local back = at - from - 1
      pieces[#pieces + 1] =
        string.char(FIRST_CODE + length - SHORTEST, back // 255 + 1, back % 255 + 1)
      at = at + length
    end
  end
  return table.concat(pieces)
end

---Device code without its indents and its lines of comment. Line numbers stay as they are.
---@param source string
---@return string
local function compact_header(source)
  return (source:gsub("\n +", "\n"):gsub("\n//[^\n]*", "\n"):gsub(" +\\\n", " \\\n"))
end

---@param name string
---@param text string
local function embed(name, text)
  local literal = text:gsub('[%c"\\?\128-\255]', function(character)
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
  elseif are_modules then -- not packed, so that their licences can be read in the binary
    embed(arg[i] .. ".lua", read(assert(package.searchpath(arg[i], package.path))))
  else
    local compact = arg[i]:find "%.lua$" and pack or arg[i]:find "%.h$" and compact_header
    embed(arg[i]:sub(#prefix + 1), compact and compact(read(arg[i])) or read(arg[i]))
  end
end
io.write "{0, 0}};\n"
