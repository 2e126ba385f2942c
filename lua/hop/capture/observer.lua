-- What each step of a traced function reads and writes, by Lua's rules for metatables.
-- `programs.watch` calls the methods under "Events", and reads `own_sources` and `blind`.
local Journal = require "hop.capture.journal"
local core = require "hop.core"
local natives = require "hop.capture.natives"
local own = require "hop.capture.own"
local places = require "hop.capture.places"

local is_tensor = core.functions.is_tensor
local FIELD, UPVALUE, METATABLE = places.FIELD, places.UPVALUE, places.METATABLE

local LONGEST_CHAIN = 2000 -- of __index tables, at which Lua raises

---@class hop.Observer: hop.Journal
---@field classes table<table, true> the metatables that the function has set
local Observer = setmetatable({ own_sources = own.sources, blind = natives.blind }, Journal)
Observer.__index = Observer

---@param positions table<any, integer> of the tables and tensors among the arguments
---@return hop.Observer
function Observer.new(positions)
  local self = setmetatable(Journal.new(positions), Observer) --[[@as hop.Observer]]
  self.classes = {}
  return self
end

---@param value any
---@param event string
---@return any handler
function Observer:metamethod(value, event)
  local metatable
  if type(value) == "table" then
    metatable = self:read(METATABLE, value)
  elseif type(value) == "string" then
    metatable = debug.getmetatable(value)
    self:pin(metatable, 'getmetatable("")')
  end
  return metatable and self:read(FIELD, metatable, event)
end

---Reads a value's fields, at any depth.
---@param value any
function Observer:read_all(value)
  if type(value) ~= "table" then
    return
  end
  local found, is_found = { value }, { [value] = true }
  for _, t in ipairs(found) do
    self:traverse(t)
    for _, item in next, t do
      if type(item) == "table" and not is_found[item] then
        found[#found + 1], is_found[item] = item, true
      end
    end
  end
end

---A coroutine or another library's userdata has a state that cannot be seen.
---@param value any
function Observer:use_opaque(value)
  local kind = type(value)
  if kind == "thread" or kind == "cdata" or kind == "userdata" and not is_tensor(value) then
    if self:slot(value) then
      self:give_up(("it uses the %s %s"):format(kind, self:name(self.slot_of[value])))
    end
  end
end

-- ---- Events ----

---@param f function
---@param index integer
function Observer:get_upvalue(f, index)
  local cell = self.cells[places.upvalue_id(f, index)]
  if cell then
    self:read(UPVALUE, cell[1], cell[2])
  end
end

---@param f function
---@param index integer
function Observer:set_upvalue(f, index)
  local cell = self.cells[places.upvalue_id(f, index)]
  if cell then
    self:write(UPVALUE, cell[1], cell[2])
  end
end

---@param f function
---@return table globals
function Observer:globals(f)
  return self:read(places.GLOBALS, f)
end

---@param value any
---@param key any
function Observer:index(value, key)
  if key == "offset" and self:shows_outside(value) and (self.slot_of[value] or 0) <= 0 then
    self:give_up "it reads the offset of an argument or a view" -- which no signature has
  end
  for _ = 1, LONGEST_CHAIN do
    if type(value) == "table" then
      if self:read(FIELD, value, key) ~= nil then
        return
      end
    elseif type(value) ~= "string" then
      local is_output = io.type(value) and (key == "write" or key == "flush")
      return is_output or self:use_opaque(value)
    end
    local heir, slot_count = self.slot_of[value], self.slot_count
    value = self:metamethod(value, "__index")
    if heir and (self.slot_of[value] or 0) > slot_count then
      self.names[self.slot_of[value]] = self.names[heir] -- as the source spells it
    end
  end
end

---@param value any
---@param key any
function Observer:assign(value, key)
  for _ = 1, LONGEST_CHAIN do
    if type(value) ~= "table" then
      return self:use_opaque(value)
    end
    local handler = self:metamethod(value, "__newindex")
    if handler == nil or self:read(FIELD, value, key) ~= nil then
      return self:write(FIELD, value, key)
    end
    value = handler
  end
end

---@param value any
function Observer:length(value)
  if type(value) == "table" then
    self:metamethod(value, "__len")
    self:raw_length(value)
  end
  self:use_opaque(value)
end

---@param a any
---@param b any
function Observer:compare(a, b)
  if type(a) == "table" and type(b) == "table" and not rawequal(a, b) then
    self:metamethod(a, "__eq")
    self:metamethod(b, "__eq")
  end
end

local OPERATORS = "call add sub mul div mod pow unm idiv band bor bxor shl shr bnot concat eq lt le"
local EVENTS = { "__close" }
for event in OPERATORS:gmatch "%S+" do
  EVENTS[#EVENTS + 1] = "__" .. event
end

---An operator's metamethod shows only once it is called. The first operand's would come first.
---@param f function
---@param operand any
---@param first_operand? any
function Observer:find_metamethod(f, operand, first_operand)
  local metatable = type(operand) == "table" and debug.getmetatable(operand)
  if not metatable then
    return
  end
  for _, event in ipairs(EVENTS) do
    if rawequal(rawget(metatable, event), f) then
      self:metamethod(operand, event)
      self:metamethod(first_operand, event)
    end
  end
end

---@param f function
function Observer:call(f, ...)
  local first, second = ...
  if natives.models[f] then
    return natives.models[f](self, ...)
  end
  self:find_metamethod(f, first)
  self:find_metamethod(f, second, first)
  if natives.blind[f] or not natives.is_native(f) then
    return
  end
  self:use_opaque(first)
  self:use_opaque(second)
  if self.slot_of[f] then
    self.obstacle = self.obstacle or ("it calls " .. self:name(self.slot_of[f]))
    for i = 1, select("#", ...) do
      if is_tensor((select(i, ...))) then
        return -- the callee's refusal of a placeholder says more
      end
    end
    self:give_up(self.obstacle)
  end
end

-- ---- After the call ----

---A function that catches errors may have tried an operator on a table that has none for it yet.
function Observer:allow_for_caught_errors()
  if not (self.slot_of[pcall] or self.slot_of[xpcall] or self.slot_of[coroutine.resume]) then
    return
  end
  local tables = {}
  for object in pairs(self.slot_of) do
    tables[#tables + 1] = type(object) == "table" and object or nil
  end
  for _, event in ipairs(EVENTS) do
    for _, t in ipairs(tables) do
      self:metamethod(t, event)
    end
    for class in pairs(self.classes) do
      self:read(FIELD, class, event)
    end
  end
end

return Observer
