-- Stand-ins for the functions of Lua 5.4 that could outrun a sandbox's hook or show an address.
local patterns = require "hop.sandbox.patterns"

local raw_metatable, set_raw_metatable = debug.getmetatable, debug.setmetatable
local plain = { collectgarbage = collectgarbage, print = print, tostring = tostring }
for _, functions in ipairs({ coroutine, math, string, table }) do -- unpack is table's
  for name, f in pairs(functions) do
    plain[name] = f
  end
end

local base, strings, tables, coroutines = {}, {}, {}, {}
local library = { _G = base, string = strings, table = tables, coroutine = coroutines, math = {} }

---@param name string the function's
---@param position integer
---@param value any
---@param kind string
local function need(name, position, value, kind)
  if type(value) ~= kind then
    local message = "bad argument #%d to '%s' (%s expected, got %s)"
    error(message:format(position, name, kind, type(value)), 0)
  end
end

-- Addresses

local HAS_ADDRESS = { table = true, ["function"] = true, thread = true, userdata = true }
local numbers, last_number = setmetatable({}, { __mode = "k" }), 0

function base.tostring(value)
  local metatable = raw_metatable(value)
  if not HAS_ADDRESS[type(value)] or (metatable and metatable.__tostring) then
    return plain.tostring(value)
  elseif not numbers[value] then
    last_number = last_number + 1
    numbers[value] = last_number
  end
  return type(value) .. ": #" .. numbers[value]
end

local function without_addresses(...)
  local values = { ... }
  for i = 1, select("#", ...) do
    values[i] = HAS_ADDRESS[type(values[i])] and base.tostring(values[i]) or values[i]
  end
  return plain.unpack(values, 1, select("#", ...))
end

function base.print(...)
  plain.print(without_addresses(...))
end

function strings.format(format, ...)
  for conversion in plain.gmatch(type(format) == "string" and format or "", "%%[^%a%%]*(.?)") do
    if conversion == "p" then
      error("format: there is no %p in a sandbox", 0)
    end
  end
  return plain.format(format, without_addresses(...))
end

-- With no seed it would take the state's address, and return that.
function library.math.randomseed(seed, ...)
  return plain.randomseed(seed, ...)
end

-- Metatables. The collector runs no hook: not in a finalizer, and not while it spends quadratic
-- time on a chain of weak keys. It reads __mode anew each time, so it is only ever shown a copy.

local EVENTS = {}
for name in
  ([[index newindex call close tostring name metatable pairs len eq lt le concat unm add sub mul div
  mod pow idiv band bor bxor bnot shl shr]]):gmatch "%a+"
do
  EVENTS["__" .. name] = true
end

---For classes that set __index only after their first setmetatable.
local function index_late(object, key)
  local index = rawget(raw_metatable(object).original, "__index")
  if type(index) == "function" then
    return index(object, key)
  end
  return index and index[key]
end

function base.setmetatable(object, metatable)
  need("setmetatable", 1, object, "table")
  local current = raw_metatable(object)
  if current and not rawequal(current.__metatable, current.original) then
    error("cannot change a protected metatable", 0)
  elseif metatable == nil then
    return set_raw_metatable(object, nil)
  end
  need("setmetatable", 2, metatable, "table")
  local copy = { original = metatable, __metatable = metatable, __index = index_late }
  for key, value in next, metatable do
    if EVENTS[key] then
      copy[key] = value
    elseif key == "__gc" or key == "__mode" then
      error(("setmetatable: there is no %s in a sandbox"):format(key), 0)
    end
  end
  return set_raw_metatable(object, copy)
end

-- Errors. One that the hook raises leaves hooks off until a pcall has caught it, so no code of a
-- script's may run before then: neither a message handler nor a dead coroutine's __close.

local function handle(handler, ok, ...)
  if ok then
    return true, ...
  end
  return false, (select(2, pcall(handler, (...))))
end

function base.xpcall(f, handler, ...)
  need("xpcall", 2, handler, "function")
  return handle(handler, pcall(f, ...))
end

local function raise_again(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

for _, name in ipairs({ "create", "wrap" }) do
  coroutines[name] = function(f)
    need(name, 1, f, "function")
    return plain[name](function(...)
      return raise_again(pcall(f, ...))
    end)
  end
end

function base.collectgarbage(option)
  if option ~= nil and option ~= "collect" and option ~= "count" then
    error('collectgarbage: the option must be "collect" or "count" in a sandbox', 0)
  end
  return plain.collectgarbage(option)
end

-- Strings

function strings.rep(text, count, separator)
  local is_empty = text == "" and (separator == nil or separator == "") -- so no memory bounds it
  local number = is_empty and tonumber(count)
  return plain.rep(text, number and math.tointeger(number) and 1 or count, separator)
end

function strings.find(subject, pattern, start, is_plain)
  if is_plain then
    patterns.bound_product("find", subject, pattern)
  else
    patterns.bound("find", subject, pattern, start, 1)
  end
  return plain.find(subject, pattern, start, is_plain)
end

function strings.match(subject, pattern, start)
  patterns.bound("match", subject, pattern, start, 1)
  return plain.match(subject, pattern, start)
end

function strings.gmatch(subject, pattern, start)
  patterns.bound("gmatch", subject, pattern, start)
  return plain.gmatch(subject, pattern, start)
end

function strings.gsub(subject, pattern, replacement, most)
  patterns.bound("gsub", subject, pattern, 1, most)
  if type(replacement) == "table" then
    return plain.gsub(subject, pattern, function(key)
      return replacement[key]
    end, most)
  elseif type(replacement) == "string" and plain.find(replacement, "%", 1, true) then
    patterns.bound_product("gsub", subject, replacement) -- empty captures take no memory
  end
  return plain.gsub(subject, pattern, replacement, most)
end

-- Tables. A C loop over a table with metamethods, or with a false border, has no bound. Through
-- this proxy each step is a call, which the hook sees.

local WATCHED = {
  __index = function(proxy, key)
    return proxy.table[key]
  end,
  __newindex = function(proxy, key, value)
    proxy.table[key] = value
  end,
  __len = function(proxy)
    return #proxy.table
  end,
}

local function watched(name, position, list)
  need(name, position, list, "table")
  return set_raw_metatable({ table = list }, WATCHED)
end

local function watched_unless_short(name, list)
  local is_short = type(list) == "table" and not raw_metatable(list) and #list <= 2 ^ 16
  return is_short and list or watched(name, 1, list)
end

for _, name in ipairs({ "concat", "insert", "remove", "unpack" }) do
  tables[name] = function(list, ...)
    return plain[name](watched_unless_short(name, list), ...)
  end
end

function tables.move(source, first, last, to, destination)
  local from = watched("move", 1, source)
  local is_same = destination == nil or rawequal(source, destination)
  local into = is_same and from or watched("move", 5, destination)
  return plain.move(from, first, last, to, into).table
end

local function is_less(a, b)
  return a < b
end

function tables.sort(list, before)
  return plain.sort(list, before == nil and is_less or before)
end

return library
