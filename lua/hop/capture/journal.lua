-- The reads and writes that a function makes outside itself while it is traced. None of them goes
-- through a metamethod.
local Outside = require "hop.capture.outside"
local places = require "hop.capture.places"
local values = require "hop.values"

local get, set, same, is_object = places.get, places.set, values.same, places.is_object
local FIELD, UPVALUE = places.FIELD, places.UPVALUE
local LENGTH, NEXT_KEY = places.LENGTH, places.NEXT_KEY

local NO_KEY = {}

---A place that the function has touched. Keys that are objects are kept as they are.
---@class hop.Access
---@field kind integer
---@field holder any
---@field key any
---@field old any its value before the call
---@field new any and after it, if it was written
---@field is_read? boolean whether it is among the reads
---@field is_written? boolean

---@class hop.Journal: hop.Outside
---@field accesses table<integer, table<any, table<any, hop.Access>>> by kind, holder and key
---@field reads hop.Access[] in order, so that each holder comes from an earlier one
---@field writes hop.Access[]
---@field written table<table, true> the tables with a written field
---@field postponed table<table, table<integer, true>> the kinds of place to read after `undo`
local Journal = setmetatable({}, Outside)
Journal.__index = Journal

---@param positions table<any, integer> of the tables and tensors among the arguments
---@return hop.Journal
function Journal.new(positions)
  local self = setmetatable(Outside.new(positions), Journal) --[[@as hop.Journal]]
  self.accesses = { {}, {}, {}, {}, {}, {} }
  self.reads, self.writes, self.written, self.postponed = {}, {}, {}, {}
  return self
end

-- ---- Places ----

---@param access hop.Access
---@return string
function Journal:name_place(access)
  local key = access.kind == UPVALUE and debug.getupvalue(access.holder, access.key) or access.key
  return places.name(access.kind, self:name(self.slot_of[access.holder]), key)
end

---@param kind integer a kind of place
---@param holder any
---@param key? any
---@return hop.Access? access nil if the holder is not outside
function Journal:access(kind, holder, key)
  if not self:slot(holder) or type(key) == "number" and key ~= key then
    return nil
  end
  local by_key, index = self.accesses[kind][holder] or {}, key
  if key == nil then
    index = NO_KEY
  end
  self.accesses[kind][holder] = by_key
  by_key[index] = by_key[index]
    or { kind = kind, holder = holder, key = key, old = get[kind](holder, key) }
  return by_key[index]
end

---Whether the signature answers for a place. It has all that is in an argument's tables, but not
---the order of their keys, on which hop's own code does not depend.
---@param access hop.Access
---@return boolean
function Journal:is_in_signature(access)
  if self.slot_of[access.holder] > 0 or is_object(access.key) then
    return false
  end
  local is_users = self.slot_of[pairs] or self.slot_of[next]
  return access.kind ~= NEXT_KEY or not (is_users or is_object(access.old))
end

---@param kind integer a kind of place
---@param holder any
---@param key? any
---@return any value that is there now
function Journal:read(kind, holder, key)
  if not self.slot_of[holder] and not self.hidden[holder] then
    return get[kind](holder, key)
  end
  local value, access = get[kind](holder, key), self:access(kind, holder, key)
  if not access or access.is_read or not same(value, access.old) then
    return value
  elseif is_object(key) and not self:slot(key) then -- no later call finds a new key there either
    return value
  end
  local is_known = self:is_in_signature(access)
  access.is_read = not is_known
  if is_object(value) and not self.names[self.slot_of[value]] then
    if self.slot_of[value] then
      self.names[self.slot_of[value]] = self:name_place(access)
    elseif is_known then
      self:pin(value, self:name_place(access))
    else
      self:meet(value, self:name_place(access))
    end
  end
  self.reads[#self.reads + 1] = not is_known and access or nil
  return value
end

---@param kind integer a kind of place
---@param holder any
---@param key? any
function Journal:write(kind, holder, key)
  local access = (kind ~= FIELD or key ~= nil) and self:access(kind, holder, key)
  if access and not access.is_written then
    access.is_written, self.writes[#self.writes + 1] = true, access
    self.written[holder] = self.written[holder] or kind == FIELD or nil
  end
end

-- ---- Lengths and traversals ----

---A table's length and keys depend on those that it had before the function wrote to it.
---@param kind integer a kind of place
---@param t table
---@return boolean is_postponed
function Journal:postpone(kind, t)
  if self.written[t] then
    self.postponed[t] = self.postponed[t] or {}
    self.postponed[t][kind] = true
  end
  return self.written[t] ~= nil
end

---@param t table
function Journal:raw_length(t)
  if not self:postpone(LENGTH, t) then
    self:read(LENGTH, t)
  end
end

---One step of a traversal, from `key`.
---@param t table
---@param key? any
function Journal:step(t, key)
  if self:slot(t) then
    local has_next, following = pcall(next, t, key)
    if not self:postpone(NEXT_KEY, t) then
      self:read(NEXT_KEY, t, key)
    elseif is_object(following) and self:is_old_key(t, following) then
      self:pin(following, places.name(NEXT_KEY, self:name(self.slot_of[t])))
    end
    if has_next and following ~= nil then
      self:read(FIELD, t, following)
    end
  end
end

---@param t any
function Journal:traverse(t)
  if type(t) == "table" and self:slot(t) then
    self:step(t, nil)
    for key in next, t do
      self:step(t, key)
    end
  end
end

---@param t table
---@param key? any
---@return boolean
function Journal:is_old_key(t, key)
  local access = self:access(FIELD, t, key) --[[@as hop.Access]]
  return access.old ~= nil and not self:slot(key)
end

-- ---- After the call ----

---Takes back all writes, since they may hold placeholders. Each replay makes them anew.
function Journal:undo()
  for _, access in ipairs(self.writes) do
    access.new = get[access.kind](access.holder, access.key)
    set[access.kind](access.holder, access.key, access.old)
  end
end

---@return hop.Access[] changes the writes that made a difference
function Journal:settle()
  local changes = {}
  for _, access in ipairs(self.writes) do
    if same(access.old, access.new) then -- it makes none for as long as the value is there
      self:read(access.kind, access.holder, access.key)
    else
      changes[#changes + 1] = access
    end
  end
  for t, kinds in pairs(self.postponed) do
    if kinds[LENGTH] then
      self:read(LENGTH, t)
    end
    if kinds[NEXT_KEY] then
      self:read(NEXT_KEY, t, nil)
      for key in next, t do
        self:read(NEXT_KEY, t, key)
      end
    end
  end
  return changes
end

return Journal
