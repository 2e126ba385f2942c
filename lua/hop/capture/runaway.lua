-- Finds a function that changes what it reads at every call, as with a counter of steps. Each of
-- its calls would need a new trace.
local places = require "hop.capture.places"
local values = require "hop.values"

local MOST_TRACES = 5 -- in a row; the first few calls may be setting things up

---A traced call that changed what it had read, so that its trace cannot serve the next call.
---@class hop.Invalidation
---@field name string of what it changed
---@field streak integer how many calls in a row have done so to the same variable
---@field mismatch? hop.Mismatch if that is captured
---@field key? string the signature that it left, if it is in an argument

local runaway = {}

---Whether a call that needs a trace starts from what the one before it left.
---@param last hop.Invalidation?
---@param key string the call's signature
---@param is_known boolean whether that has been traced before
---@return hop.Invalidation? last if so
function runaway.follow(last, key, is_known)
  if not last then
    return nil
  end
  local left = last.mismatch
  if left then
    local value = places.get[left.guard.kind](left.holder, left.key)
    if not is_known or not values.same(value, left.value) then
      return nil
    end
  elseif last.key ~= key then
    return nil
  end
  if last.streak >= MOST_TRACES then
    local message = "the function changes %s at every call and reads it too, so each call would be "
      .. "traced anew; change it outside the function, or keep it in a tensor"
    values.refuse("compile", message, last.name)
  end
  return last
end

---@param a hop.Mismatch
---@param b hop.Mismatch that of the next call
---@return boolean
local function is_same_variable(a, b)
  local carries_on = a.value ~= nil and values.same(a.value, b.guard.value) -- in a new table
  return a.guard.kind == b.guard.kind
    and (rawequal(a.key, b.key) or a.guard.kind == places.NEXT_KEY)
    and (rawequal(a.holder, b.holder) or carries_on)
end

---The first assignment of a plain value to an argument's table, or else the first of any value.
---@param assignments hop.Assignment[]
---@return string?
local function name_in_argument(assignments)
  local first
  for _, each in ipairs(assignments) do
    if each.holder.slot < 0 and type(each.value) ~= "table" then
      return each.name
    end
    first = first or each.holder.slot < 0 and each.name
  end
  return first or nil
end

---Looks at what a traced call has left.
---@param last hop.Invalidation? from `follow`
---@param trace hop.Trace
---@param key_before string the signature of its arguments
---@param key string that which they have now
---@param positions table<any, integer> likewise
---@return hop.Invalidation?
function runaway.note(last, trace, key_before, key, positions)
  local streak = last and last.streak + 1 or 1
  if key ~= key_before then
    local name = name_in_argument(trace.outcome.assignments)
    return name and { name = name, streak = streak, key = key }
  end
  local mismatch = trace.guards:match(positions)
  if not mismatch or not mismatch.guard then
    return nil
  elseif last and last.mismatch and not is_same_variable(last.mismatch, mismatch) then
    streak = 1
  end
  return { name = trace.guards:name(mismatch), streak = streak, mismatch = mismatch }
end

return runaway
