-- Checks on the arguments of hop.extra's ops. Each raises an error that starts with the op's name.
local array = require "hop.array"
local values = require "hop.values"

local describe, refuse, spell = values.describe, values.refuse, values.spell_shape

local need = {}

---@param name string the op's
---@param what string the argument's
---@param least integer
---@param most? integer by default there is none
function need.rank(name, what, t, least, most)
  local rank = values.need_tensor(name, what, t).ndim
  if rank < least or rank > (most or rank) then
    local range = not most and "at least " .. least
      or most == least and least
      or least .. " to " .. most
    local noun = (most or least) == 1 and "dimension" or "dimensions"
    refuse(name, "%s needs %s %s, got shape %s", what, range, noun, spell(t.shape))
  end
end

---@param name string
---@param what string
---@param shape integer[]
function need.shape(name, what, t, shape)
  if spell(values.need_tensor(name, what, t).shape) ~= spell(shape) then
    refuse(name, "%s must have shape %s, got %s", what, spell(shape), spell(t.shape))
  end
end

---The shape to which two tensors broadcast.
---@param name string
---@param first string the name of `a`
---@param second string the name of `b`
---@return integer[]
function need.broadcast(name, first, a, second, b)
  local one = values.need_tensor(name, first, a).shape
  local other = values.need_tensor(name, second, b).shape
  local shape = array.broadcast_shape(one, other)
  if not shape then
    local problem = "%s of shape %s and %s of shape %s do not broadcast"
    refuse(name, problem, first, spell(one), second, spell(other))
  end
  return shape --[[@as integer[] ]]
end

---@param name string
---@param what string
---@param least? number
---@param most? number only with `least`
---@return number
function need.number(name, what, value, least, most)
  local is_fit = type(value) == "number"
    and value >= (least or -math.huge)
    and value <= (most or math.huge)
  if not is_fit then
    local range = most and (" from %g to %g"):format(least, most)
      or least and (" from %g up"):format(least)
    refuse(name, "%s must be a number%s, got %s", what, range or "", describe(value))
  end
  return value
end

---@param name string
---@param what string
---@param least? integer
---@return integer
function need.integer(name, what, value, least)
  local is_whole = type(value) == "number" and value % 1 == 0 and math.abs(value) < 2 ^ 53
  if not is_whole or value < (least or value) then
    local range = least and (" from %d up"):format(least) or ""
    refuse(name, "%s must be an integer%s, got %s", what, range, describe(value))
  end
  return math.floor(value)
end

---A positive length for each of `count` axes, from one for all or from a list.
---@param name string
---@param what string
---@param count integer
---@return integer[]
function need.lengths(name, what, value, count)
  if type(value) == "table" and #value ~= count then
    refuse(name, "%s needs one length or %d, got %d", what, count, #value)
  end
  local lengths = {}
  for axis = 1, count do
    lengths[axis] = need.integer(name, what, type(value) == "table" and value[axis] or value, 1)
  end
  return lengths
end

return need
