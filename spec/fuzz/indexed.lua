-- NumPy's basic indexing again, on lists of positions and with none of hop's views.
local function range(length, start, stop, step)
  step = step or 1
  local low, high = step > 0 and 0 or -1, step > 0 and length or length - 1
  local function clamp(bound)
    return math.max(low, math.min(bound < 0 and bound + length or bound, high))
  end
  local at, list = clamp(start or -step * math.huge), {}
  stop = clamp(stop or step * math.huge)
  while (stop - at) * step > 0 do
    list[#list + 1], at = at, at + step
  end
  return list
end

local function number(text)
  local digits = text:find "%S" and assert(text:match "^%s*([-+]?%d+)%s*$")
  return digits and math.max(-1e9, math.min(tonumber(digits), 1e9))
end

---Raises if NumPy would, or past hop's limits.
---@param lengths integer[] of a row-major tensor
---@return integer[] shape, number[] positions of the elements that `text` selects
return function(lengths, text)
  local items, ellipsis, taken = {}, nil, 0
  for item in (text .. ","):gmatch "([^,]*)," do
    items[#items + 1] = item:match "%S.*%S" or item:match "%S" or ""
  end
  if #items > 1 and items[#items] == "" then
    items[#items] = nil
  end
  for i, item in ipairs(items) do
    ellipsis = item == "..." and assert(not ellipsis) and i or ellipsis
    taken = taken + ((item == "..." or item == "None") and 0 or 1)
  end
  assert(taken <= #lengths)
  items[#items + 1] = not ellipsis and "..." or nil

  local shape, positions, axis = {}, { 0 }, 0
  local function take(choose)
    axis = axis + 1
    local chosen, longer = choose(lengths[axis]), {}
    for _, position in ipairs(positions) do
      for _, index in ipairs(chosen) do
        longer[#longer + 1] = position * lengths[axis] + index
      end
    end
    positions = longer
    return #chosen
  end
  for _, item in ipairs(items) do
    if item == "None" then
      shape[#shape + 1] = 1
    elseif item == "..." then
      for _ = 1, #lengths - taken do
        shape[#shape + 1] = take(range)
      end
    elseif item:find ":" then
      local start, stop, step = (item .. ":"):match "^([^:]*):([^:]*):([^:]*):?$"
      assert(select(2, item:gsub(":", "")) <= 2)
      shape[#shape + 1] = take(function(length)
        assert(number(step) ~= 0)
        return range(length, number(start), number(stop), number(step))
      end)
    else
      take(function(length)
        assert(number(item) >= -length and number(item) < length)
        return { number(item) % length }
      end)
    end
  end
  assert(#shape <= 16 and #text <= 1000)
  return shape, positions
end
