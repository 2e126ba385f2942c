-- Puts together the gradients of parts of a tensor. Padding each to the whole size would make a
-- loop over n rows take n * n steps.
local array = require "hop.array"
local hop = require "hop"

---@class hop.Piece
---@field values hop.Tensor
---@field spans hop.Span[] where they lie along each axis, with positive steps

---The gradient of what `gather` took along one axis.
---@class hop.Pick
---@field values hop.Tensor
---@field axis integer from 1
---@field indices any as gather got them

-- Up to this many pieces are padded one by one, which fuses well and needs no indices.
local FEW = 8
local LONGEST_LIST = 64 -- of one span's indices, beyond which `arange` is quicker

local pieces = {}

---Follows each element along an axis by step - 1 zeros.
---@param values hop.Tensor
---@param axis integer from 1
---@param step integer
---@return hop.Tensor
local function space_out(values, axis, step)
  local shape = array.append({}, values.shape)
  -- The other axes merge, to keep the rank in bounds.
  local folded = { array.count(shape, 1, axis - 1), shape[axis], 1, array.count(shape, axis + 1) }
  shape[axis] = shape[axis] * step
  return values
    :reshape(folded)
    :pad({ { 0, 0 }, { 0, 0 }, { 0, step - 1 }, { 0, 0 } })
    :reshape(shape)
end

---A piece among zeros.
---@param piece hop.Piece
---@param shape integer[]
---@return hop.Tensor
local function pad(piece, shape)
  local values, margins, is_whole = piece.values, {}, true
  for axis, span in ipairs(piece.spans) do
    values = span.step > 1 and space_out(values, axis, span.step) or values
    -- A negative margin crops.
    margins[axis] = { span.start, shape[axis] - span.start - span.count * span.step }
    is_whole = is_whole and span.count == shape[axis]
  end
  return is_whole and values or values:pad(margins)
end

---@param group hop.Piece[]
---@param axis integer
---@return hop.Tensor indices of all their elements along it
local function indices_of(group, axis)
  local placement, parts, list = { dtype = "int64", device = group[1].values.device }, {}, {}
  for i, piece in ipairs(group) do
    local span = piece.spans[axis]
    for j = 1, span.count <= LONGEST_LIST and span.count or 0 do
      list[#list + 1] = span.start + (j - 1) * span.step
    end
    if list[1] and (span.count > LONGEST_LIST or i == #group) then
      parts[#parts + 1], list = hop.tensor(list, placement), {}
    end
    if span.count > LONGEST_LIST then
      parts[#parts + 1] = hop.arange(span.count, placement) * span.step + span.start
    end
  end
  return #parts > 1 and hop.concat(parts) or parts[1]
end

---Makes one piece of those that lie alike along all axes but one. It is whole along that.
---@param group hop.Piece[]
---@param axis integer
---@param length integer
---@return hop.Piece
local function merge(group, axis, length)
  local place = {}
  for i, piece in ipairs(group) do
    place[piece] = i
  end
  table.sort(group, function(a, b)
    local gap = b.spans[axis].start - a.spans[axis].start
    return gap > 0 or gap == 0 and place[a] < place[b]
  end)
  local tensors, first = {}, group[1].spans[axis].start
  local stop, is_run = first, true
  for i, piece in ipairs(group) do
    local span = piece.spans[axis]
    is_run = is_run and span.start == stop and span.step == 1
    tensors[i], stop = piece.values, span.start + span.count
  end
  local values = #tensors > 1 and hop.concat(tensors, { axis = axis - 1 }) or tensors[1]
  local shape, spans = array.append({}, values.shape), array.append({}, group[1].spans)
  shape[axis], spans[axis] = length, { start = 0, step = 1, count = length }
  if not is_run then
    values = hop.gather_backward(values, indices_of(group, axis), shape, { axis = axis - 1 })
  elseif stop - first < length then
    local margins = array.full({ #shape }, { 0, 0 })
    margins[axis] = { first, length - stop }
    values = values:pad(margins)
  end
  return { values = values, spans = spans }
end

---@param list hop.Piece[]
---@param axis integer
---@param shape integer[]
---@return hop.Piece[][] groups whose pieces differ only along the axis
---@return number elements that merging each would make; infinite if that would change nothing
local function group_along(list, axis, shape)
  local groups, by_key, elements, is_partial = {}, {}, 0, false
  for _, piece in ipairs(list) do
    local key, size = "", shape[axis]
    for other, span in ipairs(piece.spans) do
      if other ~= axis then
        key, size =
          key .. ("%d %d %d,"):format(span.start, span.step, span.count), size * span.count
      end
    end
    if not by_key[key] then
      by_key[key], elements = {}, elements + size
      groups[#groups + 1] = by_key[key]
    end
    table.insert(by_key[key], piece)
    is_partial = is_partial or piece.spans[axis].count < shape[axis]
  end
  return groups, is_partial and elements or math.huge
end

---Calls `add` with a few tensors of the whole shape, whose sum is that of the pieces.
---@param list hop.Piece[]
---@param shape integer[]
---@param add fun(term: hop.Tensor)
function pieces.assemble(list, shape, add)
  if #list <= FEW then
    for _, piece in ipairs(list) do
      add(pad(piece, shape))
    end
    return
  end
  local best, best_axis, least = {}, 0, math.huge
  for axis = 1, #shape do
    local groups, elements = group_along(list, axis, shape)
    if elements < least then
      best, best_axis, least = groups, axis, elements
    end
  end
  if least > 2 * array.count(shape) then -- merging them all at once would take too much memory
    local half = math.floor(#list / 2)
    pieces.assemble(array.append({}, list, 1, half), shape, add)
    return pieces.assemble(array.append({}, list, half + 1), shape, add)
  end
  for i, group in ipairs(best) do
    best[i] = merge(group, best_axis, shape[best_axis])
  end
  return pieces.assemble(best, shape, add)
end

---Likewise for picks.
---@param list hop.Pick[]
---@param shape integer[]
---@param add fun(term: hop.Tensor)
function pieces.assemble_picks(list, shape, add)
  for axis = 1, #shape do
    local slices, indices, options = {}, {}, { axis = axis - 1 }
    for _, pick in ipairs(list) do
      if pick.axis == axis and #list <= FEW then
        add(hop.gather_backward(pick.values, pick.indices, shape, options))
      elseif pick.axis == axis then
        local picked, lengths = pick.indices, array.append({}, shape)
        picked = hop.is_tensor(picked) and picked:to "int64"
          or hop.tensor(picked, { dtype = "int64", device = pick.values.device })
        lengths[axis] = picked:numel()
        slices[#slices + 1], indices[#indices + 1] = pick.values:reshape(lengths), picked:flatten()
      end
    end
    if slices[1] then
      add(hop.gather_backward(hop.concat(slices, options), hop.concat(indices), shape, options))
    end
  end
end

return pieces
