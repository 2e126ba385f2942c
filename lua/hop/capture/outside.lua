-- The objects outside a function that is being traced.
--
-- A table, tensor or function is *outside* if it is an argument, the function itself, or was read
-- from something outside. It then has a slot: a number that stands for whatever a later call finds
-- in the same place. A *pinned* slot stands for that very object. The function made all the rest.
local core = require "hop.core"
local natives = require "hop.capture.natives"
local op = require "hop.op"
local own = require "hop.capture.own"
local places = require "hop.capture.places"
local values = require "hop.values"

local programs, is_tensor = core.programs, core.functions.is_tensor

---@class hop.Outside
---@field slot_of table<any, integer> an argument's is minus its position in the signature
---@field slot_count integer of the positive ones
---@field names table<integer, string> by slot
---@field pinned table<integer, any> by slot
---@field hidden table<any, true> what hop's own closures hold for the user
---@field cells table<any, { [1]: function, [2]: integer }> the upvalues outside, by id
---@field captured hop.Tensor[] that each call of the program binds after its arguments
---@field layouts table<integer, string> of those, by slot
---@field originals table<hop.Tensor, hop.Tensor> handles on the tensors that placeholders replace
---@field storages table<any, true> that tensors outside show
---@field modules? table<any, true>
---@field obstacle? string why no replay could do what the function does
---@field is_transient? boolean whether the obstacle may be gone at the next call
---@field has_given_up? boolean
local Outside = {}
Outside.__index = Outside

---@param positions table<any, integer> of the tables and tensors among the arguments
---@return hop.Outside
function Outside.new(positions)
  local self = setmetatable({
    slot_of = {},
    slot_count = 0,
    names = {},
    pinned = {},
    hidden = {},
    cells = {},
    captured = {},
    layouts = {},
    originals = {},
    storages = {},
  }, Outside)
  for object, position in pairs(positions) do
    self.slot_of[object] = -position
  end
  return self
end

---Ends the trace, before the step that could not be undone or repeated.
---@param obstacle string
function Outside:give_up(obstacle)
  self.obstacle, self.has_given_up = self.obstacle or obstacle, true
  error("compile: cannot trace this function, as " .. self.obstacle, 0)
end

---@param slot integer
---@return string
function Outside:name(slot)
  return self.names[slot] or "an argument's table"
end

---Has a placeholder stand in for a tensor, under the tensor's own handle.
---@param t hop.Tensor
function Outside:stand_in(t)
  local spare = programs.add_argument(t)
  self.storages[select(2, core.storage_version(spare))] = true
  self.originals[t] = spare
  programs.exchange(t, spare)
end

---Gives each tensor its handle back.
function Outside:restore()
  for t, original in pairs(self.originals) do
    programs.exchange(t, original)
    self.originals[t] = nil
    core.methods.free(original)
  end
end

---Whether a value is a tensor that shows the storage of one outside.
---@param value any
---@return boolean
function Outside:shows_outside(value)
  return is_tensor(value)
    and values.is_live(value)
    and self.storages[select(2, core.storage_version(value))] ~= nil
end

---From here on, the trace has a captured tensor itself, and serves no other.
---@param t any
function Outside:unbind(t)
  if self.originals[t] and self.slot_of[t] > 0 then
    self:pin(t)
    programs.exchange(t, self.originals[t])
    self.originals[t] = nil
    self.storages[select(2, core.storage_version(t))] = true
  end
end

---Notes that a function's upvalues are outside. Those of hop's own closures never change, but they
---lead to the user's functions and tables, as from hop.grad(f) to f.
---@param f function
function Outside:open(f)
  local is_own = own.is_function(f)
  for i = 1, natives.is_native(f) and 0 or debug.getinfo(f, "u").nups do
    if is_own then
      self:hide(places.get[places.UPVALUE](f, i))
    else
      local id = places.upvalue_id(f, i)
      self.cells[id] = self.cells[id] or { f, i }
    end
  end
end

---@param value any that one of hop's closures holds
function Outside:hide(value)
  if not places.is_object(value) or self.hidden[value] or own.private[value] then
    return
  end
  self.modules = self.modules or own.modules()
  if self.modules[value] then
    return
  end
  self.hidden[value] = true
  if own.is_function(value) then
    self:open(value)
  elseif self.slot_of[value] or type(value) == "function" then
    self:pin(value, "a function that it wraps")
  elseif type(value) == "table" then
    local metatable = debug.getmetatable(value)
    if not (metatable and rawget(metatable, "__call")) then -- that is watched when it is called
      for _, item in next, value do
        self:hide(item)
      end
    end
  end
end

---Gives a slot to an object that has none.
---@param object any
---@param name string
function Outside:meet(object, name)
  local is_live = is_tensor(object) and values.is_live(object)
  if is_live and op.is_differentiated(object) then
    self.is_transient = true
    self:give_up(name .. " is being differentiated")
  end
  local slot = self.slot_count + 1
  self.slot_count, self.slot_of[object], self.names[slot] = slot, slot, name
  if self.hidden[object] or not is_live and type(object) ~= "table" then
    self.pinned[slot] = object
  end
  if is_live then
    self.layouts[slot] = programs.layout(object)
    self:stand_in(object)
    self.captured[#self.captured + 1] = object
  elseif type(object) == "function" and not natives.models[object] then
    self:open(object)
  end
end

---@param object any that is outside, and that no other can take the place of
---@param name? string
function Outside:pin(object, name)
  if not self.slot_of[object] then
    self:meet(object, name or "self")
  end
  self.pinned[self.slot_of[object]] = object
end

---@param value any
---@return integer? slot if the value is outside
function Outside:slot(value)
  if self.hidden[value] and not self.slot_of[value] then
    self:pin(value)
  end
  return self.slot_of[value]
end

return Outside
