-- The operands of cases. Their values are small integers, so that every sum is exact.
local operands = {}

---@param layout Layout
function operands.data(layout)
  layout.range = layout.range or { -60, 60 }
  return layout
end

---So few different values that losing or repeating one changes the number of ties.
---@param layout Layout
function operands.tied(layout)
  layout.range = { 1, 2 }
  return layout
end

---Indices into an axis of `length`, from either end.
---@param layout Layout
function operands.indices(length, layout)
  layout.range, layout.dtype = { -length, length - 1 }, layout.dtype or "int64"
  return layout
end

return operands
