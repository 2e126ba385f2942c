-- The records of views, copies and casts: only what differentiation reads.
local array = require "hop.array"
local hop = require "hop"
local reduce_to = require("hop.ops.elementwise").reduce_to

---@type table<string, hop.Record>
local views = {}

---@param name string
---@param parameters string[] those after the tensor
---@param adjoint fun(dy: hop.Tensor, t: hop.Outline, ...): hop.Tensor takes the call's arguments
local function define(name, parameters, adjoint)
  views[name] = {
    name = name,
    inputs = array.append({ "t" }, parameters),
    needs = {},
    forward = hop[name],
    backward = function(dy, saved)
      local inputs = saved.inputs
      return adjoint(dy, inputs[1], inputs[2], inputs[3], inputs[4], inputs[5])
    end,
  }
end

local function from_front(index, length)
  return index < 0 and index + length or index
end

local function reshape_back(dy, t)
  return dy:reshape(t.shape)
end

local function unchanged(dy)
  return dy
end

---Puts `dy` at `start` along an axis of zeros. A negative margin crops.
local function embed(dy, axis, start, length)
  local pads = array.full({ dy.ndim }, { 0, 0 })
  pads[axis + 1] = { start, length - start - dy:size(axis) }
  return dy:pad(pads)
end

define("clone", {}, unchanged)
define("contiguous", {}, unchanged)
define("to", { "target" }, function(dy, t)
  return dy:to(dy.dtype == t.dtype and t.device or t.dtype)
end)

define("reshape", { "shape" }, reshape_back)
define("flatten", {}, reshape_back)
define("squeeze", { "axis" }, reshape_back)
define("unsqueeze", { "axis" }, reshape_back)

define("flip", { "axes" }, function(dy, _, axes)
  return dy:flip(axes)
end)

define("transpose", { "a", "b" }, function(dy, _, a, b)
  return dy:transpose(a, b)
end)

define("permute", { "axes" }, function(dy, t, axes)
  local inverse = {}
  for i, axis in ipairs(axes) do
    inverse[from_front(axis, t.ndim) + 1] = i - 1
  end
  return dy:permute(inverse)
end)

define("expand", { "shape" }, reduce_to)

define("select", { "axis", "index" }, function(dy, t, axis, index)
  axis = from_front(axis, t.ndim)
  local length = t.shape[axis + 1]
  return embed(dy:unsqueeze(axis), axis, from_front(index, length), length)
end)

define("slice", { "axis", "start", "stop", "step" }, function(dy, t, axis, start, _, step)
  if dy:numel() == 0 then
    return hop.zeros(t.shape, { dtype = t.dtype, device = t.device })
  end
  axis, step = from_front(axis, t.ndim), step or 1
  local length, count = t.shape[axis + 1], dy:size(axis)
  start = from_front(start or (step > 0 and 0 or -1), length)
  start = math.max(0, math.min(start, length - 1))
  if count > 1 and step < 0 then
    dy, start, step = dy:flip(axis), start + (count - 1) * step, -step
  end
  if count == 1 or step == 1 then
    return embed(dy, axis, start, length)
  end
  -- Each element is followed by step - 1 zeros. The other axes merge, to keep the rank in bounds.
  local outer, inner = array.count(t.shape, 1, axis), array.count(t.shape, axis + 2)
  local spaced = embed(dy:reshape({ outer, count, 1, inner }), 2, 0, step)
  return embed(spaced:reshape({ outer, count * step, inner }), 1, start, length):reshape(t.shape)
end)

return views
