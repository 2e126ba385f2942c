-- The tensors of a trial, and the twins of them that an oracle takes.
local dtypes = require "hop.check.dtypes"
local hop = require "hop"

---A tensor that the op may only read.
---@class hop.Operand
---@field name string
---@field shape integer[]
---@field dtype string
---@field guarded hop.Guarded
---@field is_data boolean whether it has the trial's dtype, or is an index, a mask or the like
---@field is_free boolean whether it is a float whose values were not picked from a few
---@field is_exact boolean whether its very values matter, and not those nearby
---@field is_option? boolean whether it is among the options, and so gets no gradient
local Operand = {}

---A copy of a value in which `make` has replaced each operand, within lists too.
---@param value any
---@param make fun(operand: hop.Operand): any
function Operand.map(value, make)
  if getmetatable(value) == Operand then
    return make(value)
  elseif type(value) ~= "table" then
    return value
  end
  local mapped = {}
  for key, item in pairs(value) do
    mapped[key] = Operand.map(item, make)
  end
  return setmetatable(mapped, getmetatable(value))
end

---@param operand hop.Operand
function Operand.view(operand)
  return operand.guarded.view
end

---Makes twins of operands, for an oracle. A mask stays bool, and an index becomes int64.
---@param move? hop.Move changes the floats
---@param dtype? string of the data; float64 by default
---@param device? string the CPU by default
---@return fun(operand: hop.Operand): any
function Operand.twin(move, dtype, device)
  return function(operand)
    local elements = operand.guarded.values
    if move and dtypes.FORMATS[operand.dtype] then
      elements = {}
      for i, value in ipairs(operand.guarded.values) do
        elements[i] = move(value, operand.is_exact)
      end
    end
    local is_float = operand.is_data or dtypes.FORMATS[operand.dtype]
    return hop.tensor(elements, {
      shape = operand.shape,
      dtype = is_float and (dtype or "float64") or operand.dtype == "bool" and "bool" or "int64",
      device = device or "cpu",
    })
  end
end

---A twin that has its operand's own float dtype.
---@param operand hop.Operand
function Operand.narrow_twin(operand)
  return Operand.twin(nil, dtypes.FORMATS[operand.dtype] and operand.dtype or nil)(operand)
end

return Operand
