#!/usr/bin/env lua5.4
-- .ci/stylua.lua [--check] FILE…
--
-- Runs StyLua on Lua 5.4. conda-forge's build parses only 5.1, so newer syntax is swapped for older
-- syntax of the same width, and swapped back afterwards.

---Swaps each match for `stand_in`, which `pattern` must match too. Formatting keeps tokens in their
---order, so the function that undoes this goes by position.
---@param text string
---@param pattern string
---@param stand_in string
---@return string swapped
---@return fun(formatted: string): string undo
local function swap(text, pattern, stand_in)
  local originals = {}
  for original in text:gmatch(pattern) do
    originals[#originals + 1] = original
  end
  return text:gsub(pattern, stand_in),
    function(formatted)
      local restored = formatted:gsub(pattern, function()
        return assert(table.remove(originals, 1), "formatting added an operator")
      end)
      assert(#originals == 0, "formatting dropped an operator")
      return restored
    end
end

---@param path string
---@return string
local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

---@param path string
---@param text string
local function write(path, text)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
end

---@param path string
---@param scratch string a file to work in
---@return string
local function formatted(path, scratch)
  local named, undo_attributes = swap(read(path), "[ _][<_]c[lo][on]s[et][>_]", "__close_")
  local shifted, undo_wide = swap(named, "[~=/<>][=/<>]", "==")
  local plain, undo_narrow = swap(shifted, "[-&|~]", "-")
  write(scratch, plain)
  assert(os.execute("stylua --config-path .stylua.toml " .. scratch), "cannot format " .. path)
  return undo_attributes(undo_wide(undo_narrow(read(scratch))))
end

local check = arg[1] == "--check"
local scratch, clean = os.tmpname(), true
for _, path in ipairs({ table.unpack(arg, check and 2 or 1) }) do
  local text = formatted(path, scratch)
  if text ~= read(path) then
    write(check and scratch or path, text)
    if check then
      os.execute(("diff -u '%s' %s"):format(path, scratch))
    end
    clean = not check
  end
end
os.remove(scratch)
os.exit(clean)
