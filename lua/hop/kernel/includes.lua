-- Pastes what a file includes into its text. One source then says all that a kernel depends on, so
-- the disk cache sees every edit, and each compiler finds the same headers.
local native = require("hop.core").kernels
local places = require "hop.kernel.places"
local values = require "hop.values"
local without_host_code = require "hop.kernel.host_code"

local includes = {}

-- The headers that hop stands in for, each with whether it needs hip_std.h. hip_names.h, which
-- precedes every file, is all that the others need. The last line's serve only the host's code.
local WITH_STD = [[hip/hip_runtime.h cuda_runtime.h algorithm assert.h cassert cfloat climits cmath
  cstddef cstdint cstdio cstdlib cstring initializer_list limits type_traits utility]]
local WITHOUT_STD = [[hip/hip_bf16.h hip/hip_bfloat16.h hip/hip_fp16.h hip/hip_runtime_api.h
  hip/hip_vector_types.h cuda.h cuda_bf16.h cuda_fp16.h cuda_runtime_api.h
  device_launch_parameters.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h
  chrono iostream random stdexcept string vector]]
local STAND_INS = {}
for _, names in ipairs({ WITH_STD, WITHOUT_STD }) do
  for name in names:gmatch "%S+" do
    STAND_INS[name] = names == WITH_STD
  end
end

local MOST_BYTES, MOST_DEPTH = 2 ^ 26, 64

---@param path string
---@return string?
local function read(path)
  local file = io.open(path, "rb")
  local text = file and file:read "*a" -- a folder gives nil
  if file then
    file:close()
  end
  return text and (text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"))
end

---The position of a comment's last character. A backslash carries a // on to the next line.
local function end_of_comment(text, at)
  if text:find("^/%*", at) then
    return select(2, text:find("*/", at + 2, true)) or #text
  end
  return text:find("[^\\]\n", at) or #text
end

---The text with spaces in place of its comments, which may hold what looks like a directive.
---@param text string
---@return string
local function without_comments(text)
  local parts, from, at = {}, 1, text:find "[/\"']"
  while at do
    local last = at
    if text:find("^/[/*]", at) then
      last = end_of_comment(text, at)
      local before, comment = text:sub(from, at - 1), text:sub(at, last)
      -- A comment's line ends do not end the macro that it is in.
      local goes_on = before:find "%S[ \t]*$" or before:find "\\\n[ \t]*$"
      local line_ends = select(2, comment:gsub("\n", ""))
      parts[#parts + 1] = before .. (goes_on and " \\\n" or "\n"):rep(line_ends) .. " "
      from = last + 1
    elseif text:sub(at, at) ~= "/" then -- a literal, which may hold what looks like a comment
      local rest = text:match("^[^\n]*", at):gsub("\\.", "  ")
      last = at - 1 + #(rest:match '^"[^"]*"' or rest:match "^'..?'" or " ")
    end
    at = text:find("[/\"']", last + 1)
  end
  return table.concat(parts) .. text:sub(from)
end

---The same path without "." and "..", by which a file is known again.
local function normal(path)
  local parts = {}
  for part in path:gmatch "[^/]+" do
    if part == ".." and #parts > 0 and parts[#parts] ~= ".." then
      parts[#parts] = nil
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  return (path:match "^/" or "") .. table.concat(parts, "/")
end

---Whether all of the code lies in one #ifndef, whose name it then defines.
local function has_guard(code)
  local tested, defined = code:match "^%s*#%s*ifndef%s+([%w_]+)%s*#%s*define%s+([%w_]+)"
  local depth = 0
  for word, after in ("\n" .. code):gmatch "\n[ \t]*#[ \t]*(%a+)()" do
    depth = depth + (word:find "^if" and 1 or word == "endif" and -1 or 0)
    if depth == 0 or depth == 1 and word:find "^el" then
      return tested ~= nil and tested == defined and not code:find("%S", after - 1)
    end
  end
  return false
end

---@class hop.Pasting
---@field folders string[]
---@field lines string[]
---@field bytes integer
---@field numbers table<string, integer> for the guard of each file with #pragma once
local Pasting = {}
Pasting.__index = Pasting

function Pasting:add(line)
  self.lines[#self.lines + 1], self.bytes = line, self.bytes + #line + 1
  if self.bytes > MOST_BYTES then
    values.refuse("kernel", "the file and its includes are over %d MiB", MOST_BYTES / 2 ^ 20)
  end
end

function Pasting:mark(number, path)
  self:add(places.line_directive(number, path))
end

---@return string? path, string? text
function Pasting:find(name, is_quoted, includer)
  local paths = { is_quoted and (includer:match ".*/" or "") .. name or nil }
  for _, folder in ipairs((is_quoted or STAND_INS[name] == nil) and self.folders or {}) do
    paths[#paths + 1] = folder .. "/" .. name
  end
  for _, path in ipairs(name:find "^/" and { name } or paths) do
    local text = read(path)
    if text then
      return path, text
    end
  end
  if STAND_INS[name] ~= nil then -- under the name of all code that is not the user's
    return "hop_args", STAND_INS[name] and "#pragma once\n" .. native.headers()["hip_std.h"] or ""
  end
end

---Only the compiler knows which branches of an #if count, so what is wrong becomes an #error.
function Pasting:include(directive, includer, seen, depth)
  local quoted = directive:match '^%s*"([^"]+)"'
  local name = quoted or directive:match "^%s*<([^>]+)>"
  if not name then
    return self:add "#error hop cannot follow an include whose name is a macro"
  end
  local path, text = self:find(name, quoted ~= nil, includer)
  if not path then
    self:add(('#error cannot find "%s": add its folder to the include of hop.kernel'):format(name))
  elseif depth == MOST_DEPTH then
    self:add "#error the includes nest too deeply"
  else
    self:paste(path, text, seen, depth + 1)
  end
end

---@param seen table<string, true> the guarded files that are surely in by this point
function Pasting:paste(path, text, seen, depth)
  local key = normal(path)
  if seen[key] then
    return
  end
  local code = without_host_code(without_comments(text))
  local is_guarded, is_once = has_guard(code), ("\n" .. code):find "\n%s*#%s*pragma%s+once"
  seen[key] = (is_guarded or is_once) and true or nil
  if is_once then
    self.numbers[key] = self.numbers[key] or #self.lines
    self:add(
      ("#ifndef HOP_ONCE_%d\n#define HOP_ONCE_%d"):format(self.numbers[key], self.numbers[key])
    )
  end
  self:mark(1, path)
  local scopes, number = { seen }, 0
  for line in (code .. "\n"):gmatch "(.-)\n" do
    local word, rest = line:match "^%s*#%s*(%a+)(.*)"
    number = number + 1
    if word == "include" then
      self:include(rest, path, scopes[#scopes], depth)
      self:mark(number + 1, path)
    else
      self:add(word == "pragma" and rest:find "^%s*once" and "" or line:match "^.*%S" or "")
    end
    if word and (word == "endif" or word:find "^el") then
      scopes[math.max(#scopes, 2)] = nil
      if not line:find "\\%s*$" then
        self:mark(number + 1, path) -- the branch before may have skipped the last mark
      end
    end
    if word and (word:find "^if" or word:find "^el") then
      scopes[#scopes + 1] = is_guarded and #scopes == 1 and seen
        or setmetatable({}, { __index = scopes[#scopes] })
    end
  end
  self:add(is_once and "#endif" or "")
end

---@param path string
---@param folders string[]
---@return string
function includes.paste(path, folders)
  local text = read(path)
  if not text then
    values.refuse("kernel", "cannot read the file %q", path)
  end
  local pasting = setmetatable({ folders = folders, lines = {}, bytes = 0, numbers = {} }, Pasting)
  pasting:paste(path, text, {}, 0)
  text = table.concat(pasting.lines, "\n")
  if text:find("\0", 1, true) then
    values.refuse("kernel", "%s, or a file that it includes, has a zero byte", path)
  end
  return text
end

return includes
