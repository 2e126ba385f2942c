-- tostring for tensors. A large one shows the edges of each axis, and only those are read back.
local SUMMARISED_ABOVE, EDGE = 1000, 3

-- Enough digits to tell most values apart, and no noise from the binary fraction.
local FORMATS = { float16 = "%.4g", bfloat16 = "%.3g", float32 = "%.7g", float64 = "%.15g" }

---@param value number|boolean
---@param dtype hop.Dtype
---@return string
local function format_value(value, dtype)
  if value ~= value then
    return "nan"
  end
  return FORMATS[dtype] and FORMATS[dtype]:format(value) or tostring(value)
end

---@param t hop.Tensor
---@param indent string
---@param budget { left: number } values that may still be shown, as high ranks have too many edges
---@param summarised boolean
---@return string
local function format_axes(t, indent, budget, summarised)
  if t.ndim == 0 then
    budget.left = budget.left - 1
    return format_value(t:item(), t.dtype)
  end
  local parts, length, i = {}, t:size(0), 0
  while i < length do
    if budget.left <= 0 or (summarised and i == EDGE and length > 2 * EDGE) then
      parts[#parts + 1] = "..."
      i = budget.left > 0 and length - EDGE or length
    else
      local row = t:select(0, i)
      parts[#parts + 1] = format_axes(row, indent .. " ", budget, summarised)
      row:free()
      i = i + 1
    end
  end
  return "[" .. table.concat(parts, t.ndim == 1 and ", " or ",\n " .. indent) .. "]"
end

---@param t hop.Tensor
---@return string
return function(t)
  local alive, size = pcall(t.numel, t)
  if not alive then
    error("tostring: the tensor has been freed", 0)
  end
  local budget = { left = 2 * SUMMARISED_ABOVE }
  local values = size == 0 and "[]" or format_axes(t, "       ", budget, size > SUMMARISED_ABOVE)
  local shape = table.concat(t.shape, ", ")
  return ("tensor(%s, shape=[%s], dtype=%s, device=%s)"):format(values, shape, t.dtype, t.device)
end
