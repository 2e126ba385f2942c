-- Whether all that a traced function read is as it was, or differs only in ways that a replay can
-- follow: a table for a table, and a tensor for one of the same layout.
local core = require "hop.core"
local places = require "hop.capture.places"
local values = require "hop.values"

local programs, is_tensor = core.programs, core.functions.is_tensor
local get, same, is_object = places.get, values.same, places.is_object
local unchanged = programs.unchanged

-- Guards keep nothing alive, or each old trace would hold an old model.
local WEAK_KEYS, WEAK_VALUES = { __mode = "k" }, { __mode = "v" }
local COLLECTED = {}

-- How programs.unchanged compares a value.
local EQUAL, IS_NIL, INTEGER, FLOAT, LIVE_TENSOR = 1, 2, 3, 4, 5

---One read. Objects are given by their slots.
---@class hop.Guard
---@field kind integer
---@field holder integer
---@field key any
---@field key_slot? integer
---@field value any
---@field slot? integer

---@class hop.Mismatch
---@field guard? hop.Guard
---@field holder any
---@field key any
---@field value any

---@class hop.Guards
---@field list hop.Guard[]
---@field names table<integer, string>
---@field layouts table<integer, string>
---@field pinned table<integer, any>
---@field pinned_slots integer[]
---@field captured_slots integer[]
---@field argument_slots integer[] those that some guard depends on
---@field takes_unshared_tensors boolean whether there are none, and no argument is a table
---@field codes string three bytes for each guard: its kind, an upvalue's index, and how to compare
---
---The rest is from the last match, so that the next call need only see that nothing has changed.
---@field objects table<integer, any> by slot
---@field slot_of table<any, integer>
---@field captured? hop.Tensor[] to bind after the arguments
---@field checks? any[] the holder, key and value of each guard
local Guards = {}
Guards.__index = Guards

---@param guard hop.Guard
---@param is_live_tensor any
---@return string
local function encode(guard, is_live_tensor)
  local test = is_live_tensor and LIVE_TENSOR or EQUAL
  if type(guard.value) == "number" then
    test = places.is_integer(guard.value) and INTEGER or FLOAT
  elseif not guard.slot and guard.value == nil then
    test = IS_NIL
  end
  return string.char(guard.kind, guard.kind == places.UPVALUE and guard.key or 0, test)
end

---@param observer hop.Observer
---@return hop.Guards
function Guards.new(observer)
  local slot_of = observer.slot_of
  local self = setmetatable({
    list = {},
    names = observer.names,
    layouts = observer.layouts,
    pinned = setmetatable({}, WEAK_VALUES),
    pinned_slots = {},
    captured_slots = {},
    argument_slots = {},
  }, Guards)
  local is_listed, codes = {}, {}
  local function refer_to(value)
    local slot = slot_of[value]
    if slot and slot < 0 and not is_listed[slot] then
      self.argument_slots[#self.argument_slots + 1], is_listed[slot] = slot, true
    end
    return slot
  end
  for i, read in ipairs(observer.reads) do
    local guard = { kind = read.kind, holder = refer_to(read.holder) }
    guard[is_object(read.key) and "key_slot" or "key"] = refer_to(read.key) or read.key
    guard[is_object(read.old) and "slot" or "value"] = refer_to(read.old) or read.old
    self.list[i], codes[i] = guard, encode(guard, self.layouts[guard.slot])
  end
  self.codes = table.concat(codes)
  for slot, object in pairs(observer.pinned) do
    self.pinned[slot], self.pinned_slots[#self.pinned_slots + 1] = object, refer_to(object)
  end
  for i, t in ipairs(observer.captured) do
    self.captured_slots[i] = slot_of[t]
  end
  self.takes_unshared_tensors = not self.argument_slots[1]
  for object, slot in pairs(slot_of) do
    self.takes_unshared_tensors = self.takes_unshared_tensors and (slot > 0 or is_tensor(object))
  end
  return self
end

---Whether an object can take a slot that is not pinned.
---@param slot integer
---@param object any
---@return boolean
function Guards:suits(slot, object)
  if not self.layouts[slot] then
    return type(object) == "table"
  end
  return is_tensor(object) and select(2, pcall(programs.layout, object)) == self.layouts[slot]
end

---Fills the slots of the arguments and the pinned ones. No object may be in two.
---@param positions table<any, integer>
---@return table<integer, any>? objects, table<any, integer> slot_of
function Guards:start(positions)
  local objects, slot_of = {}, {}
  for object, position in next, positions do
    objects[-position], slot_of[object] = object, -position
  end
  for _, slot in ipairs(self.pinned_slots) do
    local object = self.pinned[slot]
    if slot < 0 and not rawequal(object, objects[slot]) or slot > 0 and slot_of[object] then
      return nil, slot_of
    elseif object == nil or self.layouts[slot] and not self:suits(slot, object) then
      objects[slot] = COLLECTED
    else
      objects[slot], slot_of[object] = object, slot
    end
  end
  return objects, slot_of
end

---Makes each read again, with the objects that are there now.
---@param positions table<any, integer> from the signature
---@return hop.Mismatch? mismatch nil if the trace serves
function Guards:match(positions)
  local objects, slot_of = self:start(positions)
  if not objects then
    return {}
  end
  local checks, count = {}, 0
  for _, guard in ipairs(self.list) do
    local kind, holder, slot = guard.kind, objects[guard.holder], guard.slot
    local key = objects[guard.key_slot] or guard.key
    if rawequal(holder, COLLECTED) then
      return {}
    end
    local value, fits = get[kind](holder, key), nil
    if not slot then
      fits = same(value, guard.value)
    elseif objects[slot] then
      fits = rawequal(value, objects[slot])
    elseif not slot_of[value] and self:suits(slot, value) then
      fits, objects[slot], slot_of[value] = true, value, slot
    end
    if not fits then
      return { guard = guard, holder = holder, key = key, value = value }
    end
    checks[count + 1], checks[count + 2], checks[count + 3], count = holder, key, value, count + 3
  end

  local captured = {}
  for i, slot in ipairs(self.captured_slots) do
    if rawequal(objects[slot], COLLECTED) then
      return {}
    end
    captured[i] = objects[slot]
  end
  for object in next, positions do
    slot_of[object] = nil
  end
  for _, slot in ipairs(self.argument_slots) do
    slot_of[objects[slot]] = slot
  end
  self.objects, self.slot_of = setmetatable(objects, WEAK_VALUES), setmetatable(slot_of, WEAK_KEYS)
  self.captured = captured[1] and setmetatable(captured, WEAK_VALUES)
  self.checks = setmetatable(checks, WEAK_VALUES)
  return nil
end

---Whether the arguments that are also captured are the same ones as at the last match.
---@param positions table<any, integer>
---@return boolean
function Guards:shares_alike(positions)
  local slot_of, missing = self.slot_of, #self.argument_slots
  for object, position in next, positions do
    if slot_of[object] then
      missing = slot_of[object] == -position and missing - 1 or math.huge
    end
  end
  return missing == 0
end

---A short cut for `match`: whether nothing at all has changed since the last one.
---@param tensors hop.Tensor[] among the arguments
---@param positions table<any, integer>
---@return boolean
function Guards:still_match(tensors, positions)
  local checks, slot_of = self.checks, self.slot_of
  if not checks or self.list[1] and not unchanged(self.codes, checks) then
    return false
  elseif not self.takes_unshared_tensors then
    return self:shares_alike(positions)
  end
  for i = 1, #tensors do
    if slot_of[tensors[i]] then
      return false
    end
  end
  return true
end

---@param mismatch hop.Mismatch
---@return string
function Guards:name(mismatch)
  local guard = mismatch.guard --[[@as hop.Guard]]
  local key = guard.kind == places.UPVALUE and debug.getupvalue(mismatch.holder, guard.key)
  return places.name(guard.kind, self.names[guard.holder] or "an argument", key or mismatch.key)
end

---Why a mismatch needs another trace.
---@param mismatch hop.Mismatch
---@return string
function Guards:explain(mismatch)
  local guard, value = mismatch.guard, mismatch.value
  if not guard then
    return "a table or tensor whose identity matters to it was replaced"
  end
  local name = self:name(mismatch)
  if guard.kind == places.NEXT_KEY then
    return ("the keys of %s changed"):format(self.names[guard.holder] or "an argument")
  elseif not guard.slot then
    return ("%s changed from %s to %s"):format(name, places.show(guard.value), places.show(value))
  elseif is_tensor(value) and not values.is_live(value) then
    return name .. " was freed"
  elseif self:suits(guard.slot, value) and not self.pinned[guard.slot] then
    return name .. " changed in whether it is the same as another argument or variable"
  end
  return ("%s was replaced by %s"):format(name, places.show(value))
end

return Guards
