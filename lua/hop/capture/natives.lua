-- What functions written in C do with their arguments, since no hook can see inside them.
-- One that is not listed here, such as math.random, may give something else at each call.
local core = require "hop.core"
local op = require "hop.op"
local places = require "hop.capture.places"

local FIELD, METATABLE, LENGTH = places.FIELD, places.METATABLE, places.LENGTH

local natives = {}

---The set of those that look inside no argument. What prints does so only while it is traced.
---@type table<function, true>
natives.blind = {}

---Each of these takes the observer and the call's arguments, and reports what the call will do.
---@type table<function, fun(observer: hop.Observer, ...: any)>
natives.models = {}

---An entry only calls a function of hop's own, and counts as that.
---@param f function
---@return boolean
function natives.is_native(f)
  return debug.getinfo(f, "S").linedefined < 0 and not op.is_entry(f)
end

---@param library table?
---@param names string of which a runtime may lack some
---@param model? function
local function list(library, names, model)
  for name in names:gmatch "%S+" do
    local native = library and rawget(library, name)
    if native then
      (model and natives.models or natives.blind)[native] = model or true
    end
  end
end

list(_G, "assert error pcall print rawequal select tonumber type warn xpcall")
list(coroutine, "create isyieldable wrap yield")
list(debug, "traceback")
list(io, "flush type write")
list(getmetatable(io.stdout).__index, "flush write")
list(
  math,
  [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp ldexp log log10 max min modf pow
    rad sin sinh sqrt tan tanh tointeger type ult]]
)
list(string, "byte char find gmatch len lower match pack packsize rep reverse sub unpack upper")
list(table, "pack")
list(rawget(_G, "utf8"), "char codepoint codes len offset")
list(rawget(_G, "bit"), "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex")
list(package.loaded.ffi, "istype sizeof typeof")
list(core.functions, "devices is_tensor seed sync")
list(core.programs, "untraced")
list(core, "entry is_entry")

-- ---- Tables ----

local function on_table(model)
  return function(observer, t, ...)
    if type(t) == "table" then
      model(observer, t, ...)
    end
  end
end

---The length at which a table function will stop. What a __len gives is known only too late.
local function length_of(observer, t)
  if observer:metamethod(t, "__len") ~= nil then
    observer:give_up "it calls a function of the table library on a table with __len"
  end
  observer:raw_length(t)
  return places.get[LENGTH](t)
end

local function index_range(observer, t, first, last)
  first, last = tonumber(first or 1), tonumber(last or length_of(observer, t))
  for i = first or 1, last and math.min(last, (first or 1) + 2 ^ 24) or 0 do
    observer:index(t, i)
  end
end

local function rearrange(observer, t)
  index_range(observer, t)
  for i = 1, places.get[LENGTH](t) + 1 do
    observer:assign(t, i)
  end
end

local function move(observer, from, first, last, to, into)
  if type(first) == "number" and type(last) == "number" and type(to) == "number" then
    index_range(observer, from, first, last)
    for i = to, to + last - first do
      observer:assign(into or from, i)
    end
  end
end

local function insert(observer, t, ...)
  if select("#", ...) > 1 then
    return rearrange(observer, t)
  end
  observer:assign(t, length_of(observer, t) + 1)
end

---Text may show an address, and so tell a table from one that is like it.
local function show(observer, ...)
  for i = 1, select("#", ...) do
    local value = select(i, ...)
    observer:metamethod(value, "__tostring")
    if observer:slot(value) then
      observer:pin(value)
    end
  end
end

local TABLE_MODELS = {
  [_G] = {
    next = function(observer, t, key)
      observer:step(t, key)
    end,
    pairs = function(observer, t)
      observer:metamethod(t, "__pairs")
    end,
    rawget = function(observer, t, key)
      observer:read(FIELD, t, key)
    end,
    rawset = function(observer, t, key)
      observer:write(FIELD, t, key)
    end,
    rawlen = function(observer, t)
      observer:raw_length(t)
    end,
    setmetatable = function(observer, t, metatable)
      if type(metatable) == "table" then
        observer.classes[metatable] = true
        if observer:read(FIELD, metatable, "__gc") ~= nil then
          observer:give_up "it gives a table a finalizer"
        end
      end
      observer:metamethod(t, "__metatable")
      observer:write(METATABLE, t)
    end,
    unpack = index_range,
  },
  [table] = {
    concat = function(observer, t, _, first, last)
      index_range(observer, t, first, last)
    end,
    insert = insert,
    move = move,
    remove = rearrange,
    sort = rearrange,
    unpack = index_range,
  },
}
for library, models in pairs(TABLE_MODELS) do
  for name, model in pairs(models) do
    list(library, name, on_table(model))
  end
end
list(_G, "ipairs")
natives.models[ipairs({})] = function(observer, t, i)
  observer:index(t, type(i) == "number" and i + 1 or nil)
end

list(_G, "getmetatable", function(observer, value)
  observer:metamethod(value, "__metatable")
end)
list(_G, "tostring", show)
list(string, "format", show)
list(string, "gsub", function(observer, _, _, replacements)
  local seen = {}
  while type(replacements) == "table" and not seen[replacements] do
    observer:traverse(replacements)
    seen[replacements], replacements = true, observer:metamethod(replacements, "__index")
  end
end)

-- ---- The state of the interpreter ----

list(coroutine, "close resume running status", function(observer, thread)
  observer:use_opaque(thread)
end)

list(_G, "collectgarbage", function(observer, option)
  if
    option ~= nil
    and option ~= "collect"
    and option ~= "step"
    and observer:slot(collectgarbage)
  then
    observer:give_up "it calls collectgarbage"
  end
end)

-- A module loads here, unwatched and untraced: it does so once, and what it makes must last.
list(_G, "require", function(observer, name)
  if type(name) == "string" and not package.loaded[name] then
    core.programs.untraced(function()
      require(name)
    end)
  end
  if observer:slot(require) then
    observer:pin(package.loaded, "package.loaded")
    observer:read(FIELD, package.loaded, name)
  end
end)

-- ---- hop's own ----

local function read_arguments(observer, ...)
  for i = 1, select("#", ...) do
    observer:read_all((select(i, ...)))
  end
end

for _, group in ipairs({ core.ops, core.methods, core.kernels }) do
  for _, native in pairs(group) do
    natives.models[native] = read_arguments
  end
end
list(core.functions, "arange empty eye full linspace ones tensor zeros", read_arguments)
list(core.functions, "rand randint randn", read_arguments)
list(core.functions, "device") -- the signature has it

-- These two see where a tensor lies in its storage, which a placeholder does not show.
list(core.methods, "as_strided", function(observer, t, ...)
  observer:unbind(t)
  read_arguments(observer, ...)
end)
list(core.properties, "offset", function(observer, t)
  observer:unbind(t)
end)
list(core.properties, "device dtype itemsize ndim shape strides")

-- A pullback asks this of the tensors that it keeps, to refuse those that have been written since.
list(core, "storage_version", function(observer, t)
  if observer.hidden[t] then
    observer:give_up "it calls a pullback that was made outside it"
  end
end)

for hooked, native in pairs(op.natives) do
  natives.models[hooked] = natives.models[native]
end

return natives
