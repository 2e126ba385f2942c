-- The specs are written in Lua 5.4. This rewrites one so that LuaJIT can run it. It gets what is
-- missing as locals, so that hop's own files see LuaJIT as it is.
local bit = require "bit"
local decoder = require "luacheck.decoder"
local ffi = require "ffi"
local parser = require "luacheck.parser"

local int64 = ffi.typeof "int64_t"
local dialect = {}

-- As hop gives integers: boxed beyond 2^53.
local function narrow(integer)
  return integer >= -2 ^ 53 and integer <= 2 ^ 53 and tonumber(integer) or integer
end

dialect.operators = {
  idiv = function(a, b)
    return type(a) == "cdata" and narrow(a / b) or math.floor(a / b)
  end,
  shl = function(a, b)
    return b < 53 and a * 2 ^ b or bit.lshift(int64(a), b)
  end,
}
for name, f in pairs({ band = bit.band, bor = bit.bor, bxor = bit.bxor, shr = bit.rshift }) do
  dialect.operators[name] = function(a, b)
    return narrow(f(int64(a), b))
  end
end

local C_TYPES = { B = "uint8_t", f = "float", d = "double" }

-- Only the formats that the specs use.
local function pack(format, ...)
  local parts = {}
  for code, size in format:gmatch "(%a)(%d?)" do
    local value = select(#parts + 1, ...)
    local c_type = C_TYPES[code] or ("%sint%d_t"):format(code == "i" and "" or "u", 8 * size)
    local number = ffi.new(c_type .. "[1]", code == "s" and #value or value)
    local bytes = ffi.string(number, ffi.sizeof(number))
    bytes = format:find "^>" and bytes:reverse() or bytes
    parts[#parts + 1] = code == "s" and bytes .. value or bytes
  end
  return table.concat(parts)
end

local function unpack_string(format, bytes)
  assert(format == "<s8")
  local length = tonumber(ffi.cast("const int64_t *", bytes)[0])
  return bytes:sub(9, 8 + length), 9 + length
end

local function extended(library, more)
  return setmetatable(more, { __index = library })
end

local MAXIMUM = bit.rshift(int64(-1), 1)
dialect.math = extended(math, { maxinteger = MAXIMUM, mininteger = -MAXIMUM - 1 })
dialect.string = extended(string, { pack = pack, unpack = unpack_string })
dialect.table = extended(table, { pack = require("hop.values").pack, unpack = unpack })

function dialect.tostring(value)
  if ffi.istype(int64, value) then
    return ("%d"):format(value)
  end
  return tostring(value)
end

local PRELUDE = [[local dialect = require "spec.luajit.dialect"; ]]
  .. "local math, string, table = dialect.math, dialect.string, dialect.table; "
  .. "local tostring = dialect.tostring; "

---Lines keep their numbers. A <close> variable is left to the collector.
---@param code string
---@return string
function dialect.translate(code)
  local source, parts, next_offset = decoder.decode(code), { PRELUDE }, 1
  local function copy_until(offset)
    parts[#parts + 1] = source:get_substring(next_offset, offset - 1)
    next_offset = offset
  end
  local function visit(node)
    if node.tag == "Op" and dialect.operators[node[1]] then
      copy_until(node.offset)
      parts[#parts + 1] = "dialect.operators." .. node[1] .. "("
      visit(node[2])
      copy_until(node[2].end_offset + 1)
      copy_until(node[3].offset)
      parts[#parts] = "," .. parts[#parts]:gsub("%S", "")
      visit(node[3])
      copy_until(node[3].end_offset + 1)
      parts[#parts + 1] = ")"
      return
    elseif node.tag == "Number" and node[1]:find "^%d+$" and tonumber(node[1]) >= 2 ^ 53 then
      copy_until(node.end_offset + 1)
      parts[#parts + 1] = tonumber(node[1]) < 2 ^ 63 and "LL" or ""
    end
    for _, child in ipairs(node) do
      if type(child) == "table" then
        visit(child)
      end
    end
  end
  visit((parser.parse(source)))
  copy_until(source:get_length() + 1)
  return (table.concat(parts):gsub("(local [%w_, ]+) <close>", "%1"))
end

---Has `loadfile` and `require` translate the files in spec/.
function dialect.install()
  local plain_loadfile = loadfile
  function _G.loadfile(path, ...)
    if not path:gsub("^%./", ""):find "^spec/" then
      return plain_loadfile(path, ...)
    end
    local file = assert(io.open(path))
    local code = file:read "*a"
    file:close()
    return load(dialect.translate(code), "@" .. path, ...)
  end
  table.insert(package.loaders, 2, function(name)
    local path = name:find "^spec%." and package.searchpath(name, package.path)
    return path and assert(loadfile(path)) or nil
  end)
end

return dialect
